//! Real Git servers on loopback: `git http-backend` behind TLS with a token, an LFS API beside it, and OpenSSH's sshd.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::scratch::{Git, Scratch, project};

pub const TOKEN: &str = "s3cret-t0ken";
/// `x-access-token:` and the token, in base 64.
pub const AUTHORIZATION: &str = "Basic eC1hY2Nlc3MtdG9rZW46czNjcmV0LXQwa2Vu";

/// While this file is in the scratch folder, its servers speak version 2.
const VERSION_2: &str = "version-2";

pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }

    pub fn has_token(&self) -> bool {
        self.header("authorization") == AUTHORIZATION
    }

    pub fn read(from: &mut impl Read) -> Option<Self> {
        let mut from = BufReader::new(from);
        let mut lines = from.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let mut words = first.split(' ').map(String::from);
        let headers =
            lines.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.into()))).collect();
        let mut request = Self { method: words.next()?, target: words.next()?, headers, body: Vec::new() };
        from.take(request.header("content-length").parse().unwrap_or(0)).read_to_end(&mut request.body).ok()?;
        Some(request)
    }
}

/// From a request, and the response that Git would give it, to the one that is sent.
pub type Meddler = Box<dyn Fn(&Request, Vec<u8>) -> Vec<u8> + Send>;

/// Serves the repositories in the scratch folder. Its thread ends with the tests.
pub struct Https {
    pub host: String,
    meddler: Arc<Mutex<Option<Meddler>>>,
    /// Each request's target, and whether it came with any login.
    pub seen: Arc<Mutex<Vec<(String, bool)>>>,
}

pub fn response(status: u16, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let head = format!(
        "HTTP/1.1 {status} -\r\nContent-Type: application/vnd.git-lfs+json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

/// The batch API and its basic transfers. Each object is a file in `store`, named by its id.
fn lfs(store: &Path, repository: &str, rest: &str, request: &Request) -> Vec<u8> {
    std::fs::create_dir_all(store).unwrap();
    let asked = || serde_json::from_slice::<Value>(&request.body).unwrap();
    let has = |object: &Value| store.join(object["oid"].as_str().unwrap()).exists();
    let link = |rest: &str| json!({"href": format!("https://{}{repository}/info/lfs/{rest}", request.header("host"))});
    match (request.method.as_str(), rest) {
        ("POST", "objects/batch") => {
            let mut batch = asked();
            let uploading = batch["operation"] == "upload";
            for object in batch["objects"].as_array_mut().unwrap() {
                let own = link(object["oid"].as_str().unwrap());
                match (uploading, has(object)) {
                    (true, true) => {}
                    (true, false) => object["actions"] = json!({"upload": own, "verify": link("verify")}),
                    (false, true) => object["actions"] = json!({"download": own}),
                    (false, false) => object["error"] = json!({"code": 404, "message": "no such object"}),
                }
            }
            response(200, json!({"transfer": "basic", "objects": batch["objects"]}).to_string())
        }
        ("POST", "verify") => response(if has(&asked()) { 200 } else { 404 }, "{}"),
        ("PUT", oid) => std::fs::write(store.join(oid), &request.body).map(|()| response(200, "")).unwrap(),
        (_, oid) => std::fs::read(store.join(oid)).map_or(response(404, "{}"), |content| response(200, content)),
    }
}

fn backend(root: &Path, request: &Request) -> Vec<u8> {
    if !request.has_token() {
        return b"HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\nConnection: close\r\n\r\n"
            .to_vec();
    }
    if let Some((repository, rest)) = request.target.split_once("/info/lfs/") {
        return lfs(&root.join("large"), repository, rest, request);
    }
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let mut command = Command::new("git");
    command
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", root)
        .env("HOME", root)
        .env("GIT_CONFIG_GLOBAL", project("fixtures/gitconfig"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    command.envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "agent"),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
    ]);
    command.envs([("REQUEST_METHOD", request.method.as_str()), ("CONTENT_TYPE", request.header("content-type"))]);
    if root.join(VERSION_2).exists() {
        command.env("GIT_PROTOCOL", request.header("git-protocol"));
    }
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(&request.body));
        child.wait_with_output().unwrap().stdout
    });
    let status = output.strip_prefix(b"Status: ").map_or(&b"200"[..], |rest| &rest[..3]);
    [b"HTTP/1.1 ", status, b" -\r\nConnection: close\r\n", &output].concat()
}

impl Https {
    /// Its certificate is in `ca.pem`.
    pub fn start(scratch: &Scratch) -> Self {
        Self::listen(scratch, false)
    }

    /// A client has to show the server's own certificate, whose key is in `tls.key`.
    pub fn for_certified_clients(scratch: &Scratch) -> Self {
        Self::listen(scratch, true)
    }

    pub fn speak_version_2(&self, scratch: &Scratch) {
        std::fs::write(scratch.path(VERSION_2), "").unwrap();
    }

    fn listen(scratch: &Scratch, checks_clients: bool) -> Self {
        let certify = "cd .. && test -f ca.pem || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
            -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:forge.localhost -addext basicConstraints=CA:FALSE -keyout tls.key -out ca.pem";
        scratch.real(certify).success();
        let certificate = CertificateDer::from_pem_file(scratch.path("ca.pem")).unwrap();
        #[expect(deprecated, reason = "the one provider that is built in will do")]
        let config = rustls::ServerConfig::builder();
        let config = if checks_clients {
            let mut roots = rustls::RootCertStore::empty();
            roots.add(certificate.clone()).unwrap();
            let provider = config.crypto_provider().clone();
            let verifier = rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
            config.with_client_cert_verifier(verifier.build().unwrap())
        } else {
            config.with_no_client_auth()
        };
        let config = Arc::new(
            config
                .with_single_cert(vec![certificate], PrivateKeyDer::from_pem_file(scratch.path("tls.key")).unwrap())
                .unwrap(),
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { host: listener.local_addr().unwrap().to_string(), meddler: Arc::default(), seen: Arc::default() };
        let (root, meddler, seen) = (scratch.root.clone(), server.meddler.clone(), server.seen.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().map_while(Result::ok) {
                let mut stream =
                    rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket);
                let Some(request) = Request::read(&mut stream) else { continue };
                seen.lock().unwrap().push((request.target.clone(), !request.header("authorization").is_empty()));
                let mut response = backend(&root, &request);
                if let Some(meddler) = &*meddler.lock().unwrap() {
                    response = meddler(&request, response);
                }
                let _ = stream.write_all(&response);
                stream.conn.send_close_notify();
                let _ = stream.flush();
            }
        });
        server
    }

    pub fn url(&self, repository: &str) -> String {
        format!("https://{}/{repository}", self.host)
    }

    /// What a policy needs to use this server.
    pub fn policy(&self, scratch: &Scratch, remotes: &str) -> String {
        std::fs::write(scratch.path("token"), format!("{TOKEN}\n")).unwrap();
        let (root, host) = (scratch.root.display(), &self.host);
        format!(
            "[remotes]\nca_file = '{root}/ca.pem'\n{remotes}\n[[credential]]\nhost = '{host}'\ntoken_file = '{root}/token'\n"
        )
    }

    pub fn meddle(&self, meddler: impl Fn(&Request, Vec<u8>) -> Vec<u8> + Send + 'static) {
        *self.meddler.lock().unwrap() = Some(Box::new(meddler));
    }
}

/// Answers to `forge` in the scratch home's `.ssh/config`, with the key `.ssh/id_ed25519`. It also runs
/// the programs in `served-bin/`.
pub struct Sshd(Child);

impl Sshd {
    pub fn start(scratch: &Scratch) -> Self {
        Self::start_with(scratch, "")
    }

    /// With more lines for its config.
    pub fn start_with(scratch: &Scratch, settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let root = scratch.root.display();
        let script = format!(
            r#"set -e; cd ..; mkdir -p home/.ssh; [ "$(id -u)" != 0 ] || mkdir -p /run/sshd
            for key in host home/.ssh/id_ed25519; do ssh-keygen -q -t ed25519 -N '' -f $key; done
            ssh-keygen -q -t ecdsa -N '' -f host2; cp home/.ssh/id_ed25519.pub authorized
            echo "[127.0.0.1]:{port} $(cat host2.pub)" >home/.ssh/known_hosts; ssh-keygen -q -H -f home/.ssh/known_hosts >/dev/null
            printf 'Host forge\n  HostName 127.0.0.1\n  Port {port}\n  User %s\n' "$(id -un)" >home/.ssh/config
            printf '%s\n' 'ListenAddress 127.0.0.1:{port}' 'HostKey {root}/host' 'HostKey {root}/host2' 'PidFile none' 'StrictModes no' \
              'AuthorizedKeysFile {root}/authorized' 'PasswordAuthentication no' 'KbdInteractiveAuthentication no' \
              "SetEnv HOME={root}/home PATH={root}/served-bin:$PATH" '{settings}' >sshd_config"#
        );
        scratch.real(&script).success();
        let server = Self(
            scratch
                .command(Git::Real, &format!("exec /usr/sbin/sshd -D -f {root}/sshd_config -E {root}/sshd.log"))
                .spawn()
                .unwrap(),
        );
        let listening = (0..200).any(|_| {
            TcpStream::connect(("127.0.0.1", port))
                .map_err(|_| std::thread::sleep(std::time::Duration::from_millis(50)))
                .is_ok()
        });
        assert!(listening, "{}", scratch.real("cat ../sshd.log"));
        server
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
