//! A toy tool. This file and one line of the list are all that it takes to get policy, approval and audit.

use crate::approval::Authorized;
use crate::base::{Bytes, Digest, Result};
use crate::broker::{Answer, Assessment, Disclosure, Executed, Execution, Intent, Job, Tool};
use crate::model::Reply;
use crate::policy::{Effect, Kind};

/// Gives a word in capitals. To the policy, it reads a file of that name.
pub struct Toy;

impl Tool for Toy {
    const NAME: Option<&'static str> = Some("shout");
    type Call = String;
    type Proposed = String;
    type Plan = Disclosure;

    fn command(&self, word: &String) -> Vec<Bytes> {
        vec!["shout".into(), word.as_str().into()]
    }

    fn plan(&self, _: &Job<'_>, word: &String) -> Result<String> {
        Ok(word.to_uppercase())
    }

    fn assess(&self, _: &Job<'_>, word: &String, loud: String) -> Result<Assessment<Disclosure>> {
        let effect = Effect { paths: vec![word.as_str().into()], ..Effect::new(Kind::FileRead) };
        let plan = Disclosure::new(Digest::of(&loud), vec!["it will be loud".into()]);
        Ok(Disclosure { content: loud.into(), ..plan }.with_effects(vec![effect]))
    }

    fn execute(&self, _: Execution<'_>, intent: Authorized<Intent<String, Disclosure>>) -> Result<Executed> {
        let stdout = intent.into_plan().proposal.plan.content;
        Ok(Executed::Done(Answer::Done(Reply { stdout, ..Reply::default() })))
    }
}

mod tests {
    use super::*;
    use crate::audit::{Mode, Outcome};
    use crate::broker::{self, Call, CallContext, Caller, Consent, RepoStore, Submission};
    use crate::key_holder::{self, Services, key_files};
    use crate::model::Location;
    use crate::policy::{Policy, Source};
    use crate::sys::Home;

    const POLICY: &str = "extends = 'allow-all'
        [[rule]]\nname = 'quiet'\ndecision = 'deny'\nkind = 'file-read'\npath = 'fire'
        [[rule]]\nname = 'careful'\ndecision = 'ask'\nkind = 'file-read'\npath = 'help'\n";

    #[test]
    fn a_new_tool_gets_policy_approval_and_audit() {
        crate::tools::install();
        key_holder::serve_here(Services { answer: key_files::answer, converse: |_| Ok(()) });
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("repo/.git")).unwrap();
        std::fs::write(root.join("policy.toml"), POLICY).unwrap();
        let location = Location::new(&root.join("repo/.git"), Some(&root.join("repo")));
        let home = Home::at(root.join("state"));
        let policy = Policy::load(&Source::choose(Some(root.join("policy.toml")), home.path()).unwrap()).unwrap();
        let caller = Caller { home: home.clone(), cell: "toy".into(), mode: Mode::Advisory, policy };
        let shout = |word: &str| {
            let submission = Submission::new::<Toy>(&word.into()).unwrap();
            let call = Call::submitted(submission, CallContext::new(location.clone(), None)).unwrap();
            broker::submit(&caller, call).unwrap()
        };
        let reply = |word: &str| match shout(word) {
            Answer::Done(reply) => Some((reply.status, reply.stdout.to_string())),
            _ => None,
        };

        assert_eq!(reply("hello"), Some((0, "HELLO".into())));
        assert_eq!(reply("fire"), Some((77, String::new())));
        let Answer::Waiting(ticket) = shout("help") else { unreachable!("the rule asks") };
        let request = broker::waiting_request(&home, &ticket.id).unwrap();
        assert!(crate::tools::view(&request).unwrap().text.contains("it will be loud"));
        broker::approve(&home, &ticket.id, Consent::default(), &drop).unwrap();
        assert_eq!(reply("help"), Some((0, "HELP".into())));
        assert!(matches!(shout("help"), Answer::Waiting(_)), "an approval serves once");

        let log = RepoStore::of(&home, &location).log();
        let entries = log.entries_back(vec!["shout".into()]).unwrap();
        let mut outcomes: Vec<Outcome> = entries.map(|entry| entry.unwrap().record.event.outcome).collect();
        outcomes.reverse();
        use Outcome::{Allowed, Approved, Denied, Pending};
        assert_eq!(outcomes, [Allowed, Denied, Pending, Approved, Allowed, Pending]);
    }
}
