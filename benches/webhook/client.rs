//! A lean HTTP/1.1 client, so that the server is what limits the rate.

use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::servers::{Certificate, Server};

pub struct Connection {
    stream: BufReader<TlsStream<TcpStream>>,
    pub reply: Vec<u8>,
}

pub fn request(path: &str, body: &str) -> Vec<u8> {
    let headers = "Host: 127.0.0.1\r\nUser-Agent: kube-apiserver-admission\r\nAccept: application/json, */*\r\n\
                   Content-Type: application/json\r\nAccept-Encoding: gzip";
    format!("POST {path}?timeout=10s HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into()
}

impl Connection {
    pub async fn open(server: &Server, certificate: &Certificate) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let stream = certificate.connector.connect("127.0.0.1".try_into().unwrap(), socket).await.unwrap();
        Self { stream: BufReader::new(stream), reply: Vec::new() }
    }

    /// A server that refuses a request may stop reading it, so a failure to send is not yet an error.
    pub async fn send(&mut self, bytes: &[u8]) {
        let _ = self.stream.write_all(bytes).await.and(self.stream.flush().await);
    }

    /// The reply's status, or `None` if the connection broke.
    pub async fn call(&mut self, request: &[u8]) -> Option<u16> {
        self.send(request).await;
        let mut head = String::with_capacity(256);
        while !head.ends_with("\r\n\r\n") {
            self.stream.read_line(&mut head).await.ok().filter(|&read| read > 0)?;
        }
        self.reply.resize(head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?, 0);
        self.stream.read_exact(&mut self.reply).await.ok()?;
        head[9..12].parse().ok()
    }
}

/// The server's CPU microseconds per request, over kept-alive connections that each send one request after another.
pub async fn cost(
    server: &Server,
    certificate: &Certificate,
    request: &[u8],
    connections: usize,
    time: Duration,
) -> f64 {
    let mut connections = join_all((0..connections).map(|_| Connection::open(server, certificate))).await;
    for connection in &mut connections {
        let (status, reply) = (connection.call(request).await, String::from_utf8_lossy(&connection.reply));
        let succeeded = reply.contains(r#""allowed":true"#) || reply.contains(r#""status":"Success""#);
        assert!(status == Some(200) && succeeded, "{} answered {status:?} {reply:.500}", server.name);
    }
    let end = Instant::now() + time;
    let repeat = async |connection: &mut Connection| {
        let mut count = 0;
        while count == 0 || Instant::now() < end {
            assert_eq!(connection.call(request).await, Some(200));
            count += 1;
        }
        count
    };
    // A client that sleeps has to be woken, on the server's time, and only a slow server lets it sleep.
    let awake = tokio::spawn(async {
        loop {
            tokio::task::yield_now().await;
        }
    });
    let (micros, counts) = server.cpu_during(join_all(connections.iter_mut().map(repeat))).await;
    awake.abort();
    micros / f64::from(counts.into_iter().sum::<u32>())
}
