use std::net::{TcpListener, TcpStream, UdpSocket};

/// A free loopback port that stays ours while its server restarts.
pub struct Port {
    pub number: u16,
    /// Other tests, in other processes too, pass over a number whose UDP port is bound.
    _claim: UdpSocket,
}

impl Port {
    pub fn free() -> Self {
        // Below the ephemeral range, so that no outgoing connection takes it meanwhile.
        let claim = |number| {
            let claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        (0..1000).find_map(|_| claim(fastrand::u16(18_000..32_000))).expect("a free port")
    }

    pub fn is_open(&self) -> bool {
        TcpStream::connect(("127.0.0.1", self.number)).is_ok()
    }
}

impl std::fmt::Display for Port {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.number.fmt(f)
    }
}
