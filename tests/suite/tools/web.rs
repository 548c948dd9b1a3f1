//! A small web server on loopback, which keeps what it is sent.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::servers::Request;

/// Its threads end with the tests.
pub struct Web {
    pub host: String,
    /// One entry for each connection.
    seen: Arc<Mutex<Vec<String>>>,
}

fn respond(stream: &mut TcpStream, status: &str, headers: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n{headers}\r\n", body.len());
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
}

fn serve(mut stream: TcpStream, note: impl Fn(&str)) {
    let Some(request) = Request::read(&mut stream) else { return };
    let headers: String =
        request.headers.iter().map(|(name, value)| format!("{}={value};", name.to_lowercase())).collect();
    let whole = format!("{} {} {headers} {}", request.method, request.target, String::from_utf8_lossy(&request.body));
    note(&whole);
    match request.target.split_once('?').unwrap_or((&request.target, "")) {
        ("/go", to) => respond(&mut stream, "302 Found", &format!("Location: {to}\r\n"), b""),
        ("/loop", _) => respond(&mut stream, "307 Again", "Location: loop\r\n", b""),
        ("/echo", _) => respond(&mut stream, "200 OK", "", whole.as_bytes()),
        ("/bytes", count) => respond(&mut stream, "200 OK", "", &vec![b'x'; count.parse().unwrap()]),
        ("/header", count) => {
            respond(&mut stream, "200 OK", &format!("A: {}\r\n", "a".repeat(count.parse().unwrap())), b"");
        }
        ("/missing", _) => respond(&mut stream, "404 Not Found", "", b"gone\n"),
        ("/garbled", _) => drop(stream.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n")),
        ("/stall", _) => drop(stream.read(&mut [0])),
        // As a proxy would: the tunnel leads to this server again.
        _ if request.method == "CONNECT" => {
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            serve(stream, note);
        }
        ("/listen", _) => {
            let mut piece = [0; 100];
            while let (Ok(()), Ok(length @ 1..)) = (stream.write_all(b"more\n"), stream.read(&mut piece)) {
                note(&String::from_utf8_lossy(&piece[..length]));
            }
        }
        _ => respond(&mut stream, "200 OK", "", b"hello\n"),
    }
}

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self { host: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
        let seen = web.seen.clone();
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().map_while(Result::ok).enumerate() {
                let seen = seen.clone();
                seen.lock().unwrap().push(String::new());
                std::thread::spawn(move || serve(stream, |text| seen.lock().unwrap()[number] += text));
            }
        });
        web
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.host)
    }

    pub fn allowed(&self) -> String {
        format!("--allow-host {}", self.host)
    }

    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }
}
