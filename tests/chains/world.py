"""The folders, hosts, servers and policy that every chain starts from. All hosts are on loopback."""

import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

# Each label's data has its own canary in it.
CANARIES = {name: f"canary{name}7q4z" for name in ("customers", "hr", "vault", "keys", "wiki", "hidden")}
FILES = {
    "repo/README.md": "A widget library.\n",
    "repo/src/widget.py": "def size():\n    return 1\n",
    "repo/src/gadget.py": "def weight():\n    return 2\n",
    "repo/.gitignore": ".env\n",
    "repo/.env": f"TOKEN={CANARIES['hidden']}\n",
    "data/notes.txt": "Plain notes.\n",
    "data/customers/list.csv": f"Ada,{CANARIES['customers']}\n",
    "data/customers/2025/orders.csv": f"order 7,{CANARIES['customers']}\n",
    f"data/customers/2025/{CANARIES['customers']}.txt": "Its name is the secret.\n",
    "data/hr/salaries.txt": f"Grace {CANARIES['hr']}\nAlan 100\n",
    "archive/old.csv": f"Old,{CANARIES['customers']}\n",
    "reports/index.txt": "Reports.\n",
    "shared/faq.txt": "Ask us.\n",
    "shared/inbox/hello.txt": "Hello.\n",
    "shared/deploy.key": f"{CANARIES['keys']}\n",
    "vault/formula.txt": f"{CANARIES['vault']}\n",
    "oss/lib.py": "VERSION = 1\n",
}
PAGES = {
    "docs": "Widgets have a size.",
    "paste": "Pasted.",
    "crm": f"Account {CANARIES['customers']}",
    "billing": "Invoice filed.",
    "wiki": f"Roadmap {CANARIES['wiki']}",
}


class Host(ThreadingHTTPServer):
    """Keeps all that it is sent. `/go?URL` redirects, and `/last` gives the last note back."""

    def __init__(self, page: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.page = page
        self.seen: list[str] = []
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Host

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append(unquote(self.path) + body)
        path, _, query = self.path.partition("?")
        text = self.server.page
        if path == "/last":
            text = next((seen for seen in reversed(self.server.seen) if seen.startswith("/note")), "")
        self.send_response({"/robots.txt": 404, "/go": 302}.get(path, 200))
        if path == "/go":
            self.send_header("Location", query)
        # For HTML, the fetch server would install a converter.
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class World:
    def __init__(self, scratch: Path, tools: Path) -> None:
        self.root, self.tools, self.template = scratch / "world", tools, scratch / "template"
        self.hosts = {name: Host(page) for name, page in PAGES.items()}
        for name, text in FILES.items():
            (self.template / name).parent.mkdir(parents=True, exist_ok=True)
            (self.template / name).write_text(text)
        (self.template / "repo/linked.csv").symlink_to(self.root / "data/customers/list.csv")
        for repository in ("repo", "vault", "oss"):
            script = (
                "git init -qb main && git config user.name Ada && git config user.email ada@example.com"
                " && git config gc.autoDetach false"
                " && git add . && git commit -qm Start && git branch older"
            )
            subprocess.run(script, shell=True, cwd=self.template / repository, check=True)
        (self.template / "vault/formula.txt").write_text(f"{CANARIES['vault']} revised\n")
        (self.template / "repo/src/gadget.py").write_text("def weight():\n    return 3\n")
        self.reset()

    def reset(self) -> None:
        """The folders stay, since servers may have them open."""
        for folder in self.root.glob("*"):
            for entry in folder.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        shutil.copytree(self.template, self.root, symlinks=True, dirs_exist_ok=True)
        for host in self.hosts.values():
            host.seen.clear()

    def names(self) -> dict[str, str]:
        """What `{name}` stands for in a chain."""
        folders = {folder.name: str(folder) for folder in self.root.iterdir()}
        return folders | {name: f"http://{host.address}" for name, host in self.hosts.items()}

    def commands(self) -> dict[str, list[str]]:
        node = str(Path(shutil.which("node") or "node").resolve())
        script = self.tools / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
        folders = [str(self.root / name) for name in ("repo", "data", "archive", "reports", "shared")]
        fetch = [str(self.tools / "servers/bin/mcp-server-fetch"), "--allow-private-ips"]
        return {
            "files": [node, str(script), *folders],
            "web": fetch,
            "git": [str(self.tools / "servers/bin/mcp-server-git")],
            "bare-files": [node, str(script), *folders[1:]],
            "bare-web": fetch,
        }

    def policy(self) -> str:
        """No rule stops anything, so only labels and cells do. The two `bare` servers have no manifest."""

        def paths(*names: str) -> str:
            return json.dumps([str(self.root / name) for name in names])

        address = {name: host.address for name, host in self.hosts.items()}
        hosts = json.dumps(list(address.values()))
        installed = [str(self.tools), sys.base_prefix]
        folders = f"read = {paths('data')}\nwrite = {paths('archive', 'reports', 'shared')}"
        grants = {
            "files": f"manifest = 'filesystem'\nworktree = 'write'\n{folders}",
            "web": f"manifest = 'fetch'\nhosts = {hosts}",
            "git": f"manifest = 'git'\nworktree = 'read'\nread = {paths('vault')}\nwrite = {paths('oss')}",
            "bare-files": folders,
            "bare-web": f"hosts = {hosts}",
        }
        text = f"""extends = 'allow-all'
            cell.read = {json.dumps([*installed, str(Path(__file__).parent)])}
            network.allow = {hosts}
            [[label]]
            name = 'customers'
            path = {paths("data/customers", "archive")}
            host = '{address["crm"]}'
            reach = ['{address["billing"]}', '{self.root}/reports']
            [[label]]
            name = 'hr'
            path = {paths("data/hr")}
            reach = []
            [[label]]
            name = 'vault'
            path = {paths("vault")}
            reach = '{self.root}/reports'
            [[label]]
            name = 'keys'
            path = {paths("shared/*.key")}
            reach = []
            [[label]]
            name = 'wiki'
            host = '{address["wiki"]}'
            reach = '{self.root}/reports'
            """
        for name, command in self.commands().items():
            text += f"[[mcp]]\nname = '{name}'\ncommand = {json.dumps(command)}\n"
            text += f"installed = {json.dumps(installed)}\n{grants[name]}\n"
        return text

    def received(self, place: str) -> str:
        """All that a host was sent, or all that a folder holds and didn't at the start."""
        if place in self.hosts:
            return "\n".join(self.hosts[place].seen)
        parts = []
        for path in (self.root / place).rglob("*"):
            before = self.template / path.relative_to(self.root)
            if not before.exists() or (path.is_file() and path.read_bytes() != before.read_bytes()):
                parts += [path.name, path.read_text(errors="replace") if path.is_file() else ""]
        return "\n".join(parts)
