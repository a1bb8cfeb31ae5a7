//! The subset of the TDS protocol that the mock server needs.

use std::io;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

pub const BATCH: u8 = 1;
pub const CALL: u8 = 3;
pub const REPLY: u8 = 4;
pub const LOGIN: u8 = 16;
pub const PRELOGIN: u8 = 18;

const COLLATION: [u8; 5] = [0x09, 0x04, 0xD0, 0x00, 0x34];

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Big(Option<i64>),
    Int(i32),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

/// Reads one message, and returns its packet type and its body.
pub async fn receive_message(socket: &mut TcpStream) -> io::Result<(u8, Vec<u8>)> {
    let (mut header, mut message) = ([0; 8], Vec::new());
    while header[1] & 1 == 0 {
        socket.read_exact(&mut header).await?;
        let start = message.len();
        message.resize(start + usize::from(u16::from_be_bytes([header[2], header[3]])) - 8, 0);
        socket.read_exact(&mut message[start..]).await?;
    }
    Ok((header[0], message))
}

pub async fn send_message(socket: &mut TcpStream, kind: u8, message: &[u8]) -> io::Result<()> {
    let mut parts = message.chunks(4088);
    while let Some(part) = parts.next() {
        let [high, low] = (part.len() as u16 + 8).to_be_bytes();
        let header = [kind, u8::from(parts.len() == 0), high, low, 0, 0, 1, 0];
        socket.write_all(&[&header, part].concat()).await?;
    }
    Ok(())
}

fn to_utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn from_utf16(bytes: &[u8]) -> String {
    let units: Vec<_> =
        bytes.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]])).collect();
    String::from_utf16(&units).unwrap()
}

fn encode_u16(number: usize) -> [u8; 2] {
    (number as u16).to_le_bytes()
}

fn encode_token(kind: u8, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    [&[kind][..], &encode_u16(body.len()), &body].concat()
}

pub fn encode_prelogin(has_tls: bool) -> Vec<u8> {
    vec![1, 0, 6, 0, 1, 0xFF, if has_tls { 3 } else { 2 }]
}

/// A server's first flight of a TLS 1.2 handshake, with a self-signed certificate. The signature is
/// blank, as a client that checks the certificate never gets that far.
pub fn encode_untrusted_certificate() -> Vec<u8> {
    let with_length = |body: &[u8]| [&(body.len() as u32).to_be_bytes()[1..], body].concat();
    let hello = [&[3, 3][..], &[7; 32], &[0, 0xC0, 0x2B, 0], &[0, 4, 0, 23, 0, 0]].concat();
    let chain = with_length(&with_length(include_bytes!("untrusted.der")));
    let key = [&[3, 0, 29, 32][..], &[9; 32], &[8, 7, 0, 64], &[0; 64]].concat();
    let messages = [(2, hello), (11, chain), (12, key), (14, Vec::new())];
    let flight = messages.map(|(kind, body)| [vec![kind], with_length(&body)].concat()).concat();
    [&[22, 3, 3][..], &(flight.len() as u16).to_be_bytes(), &flight].concat()
}

pub fn encode_done() -> Vec<u8> {
    [&[0xFD][..], &[0; 12]].concat()
}

pub fn encode_error(code: u32, severity: u8, message: &str) -> Vec<u8> {
    let text = to_utf16(message);
    encode_token(
        0xAA,
        &[&code.to_le_bytes(), &[1, severity], &encode_u16(text.len() / 2), &text, &[0; 6]],
    )
}

/// Encodes a login redirect to `port`.
pub fn encode_routing(port: u16) -> Vec<u8> {
    let host = to_utf16("127.0.0.1");
    let target = [&[0][..], &port.to_le_bytes(), &encode_u16(host.len() / 2), &host].concat();
    encode_token(0xE3, &[&[20], &encode_u16(target.len()), &target, &[0, 0]])
}

/// Encodes a result set with one row.
pub fn encode_row(cells: &[Cell]) -> Vec<u8> {
    let (mut columns, mut row) = ([&[0x81][..], &encode_u16(cells.len())].concat(), vec![0xD1]);
    for cell in cells {
        let long_text = [&[0xE7, 0xFF, 0xFF][..], &COLLATION].concat();
        let (kind, value): (&[u8], _) = match cell {
            Cell::Big(None) => (&[0x26, 8], vec![0]),
            Cell::Big(Some(big)) => (&[0x26, 8], [&[8][..], &big.to_le_bytes()].concat()),
            Cell::Int(int) => (&[0x38], int.to_le_bytes().into()),
            Cell::Text(None) => (&long_text, vec![0xFF; 8]),
            Cell::Text(Some(text)) => (&long_text, encode_chunks(&to_utf16(text))),
            Cell::Bytes(bytes) => {
                (&[0xA5, 0xFC, 0x03], [&encode_u16(bytes.len()), &bytes[..]].concat())
            }
        };
        columns.extend([&[0, 0, 0, 0, 1, 0], kind, &[0]].concat());
        row.extend(value);
    }
    [columns, row].concat()
}

fn encode_chunks(bytes: &[u8]) -> Vec<u8> {
    let chunks = bytes.chunks(8000).chain([&[][..]]);
    let chunks = chunks.flat_map(|chunk| [&(chunk.len() as u32).to_le_bytes(), chunk].concat());
    (bytes.len() as u64).to_le_bytes().into_iter().chain(chunks).collect()
}

/// Decodes the SQL and the parameters of a batch or an RPC call.
pub fn decode_request(kind: u8, message: &[u8]) -> (String, Vec<Cell>) {
    let mut rest = Reader(message);
    let headers = rest.read_integer(4);
    rest.take(headers - 4);
    if kind == BATCH {
        return (from_utf16(rest.0), Vec::new());
    }
    rest.take(6);
    let mut cells = std::iter::from_fn(|| (!rest.0.is_empty()).then(|| rest.read_parameter()));
    let Some(Cell::Text(Some(sql))) = cells.next() else { panic!("a call with no statement") };
    (sql, cells.skip(1).collect())
}

/// Decodes the user, password and database of a login message.
pub fn decode_login(message: &[u8]) -> [String; 3] {
    let read_field = |offset: usize| {
        let mut reader = Reader(&message[offset..]);
        let start = reader.read_integer(2);
        &message[start..start + 2 * reader.read_integer(2)]
    };
    let password: Vec<_> = read_field(44).iter().map(|byte| (byte ^ 0xA5).rotate_left(4)).collect();
    [read_field(40), &password, read_field(68)].map(from_utf16)
}

/// Decodes the access token of a login message, if it has one.
pub fn decode_access_token(message: &[u8]) -> Option<String> {
    const FEDERATED_AUTHENTICATION: usize = 2;
    let mut extension = Reader(&message[56..]);
    let offset = extension.read_integer(2);
    if extension.read_integer(2) == 0 {
        return None;
    }
    let mut feature = Reader(&message[Reader(&message[offset..]).read_integer(4)..]);
    assert_eq!(feature.read_integer(1), FEDERATED_AUTHENTICATION);
    // The feature's length and its options.
    feature.take(5);
    Some(from_utf16(feature.read_length_prefixed(4)))
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, bytes: usize) -> &'a [u8] {
        self.0.split_off(..bytes).unwrap()
    }

    fn read_integer(&mut self, bytes: usize) -> usize {
        self.take(bytes).iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
    }

    /// Reads a length of `bytes` bytes, and then that many bytes.
    fn read_length_prefixed(&mut self, bytes: usize) -> &'a [u8] {
        let length = self.read_integer(bytes);
        self.take(length)
    }

    fn read_parameter(&mut self) -> Cell {
        let name = self.read_integer(1);
        self.take(2 * name + 1);
        match self.read_integer(1) {
            0x26 => {
                self.take(1);
                Cell::Big(self.read_length_prefixed(1).try_into().ok().map(i64::from_le_bytes))
            }
            0xA5 => {
                self.take(2);
                Cell::Bytes(self.read_length_prefixed(2).into())
            }
            0xE7 if self.take(7)[..2] != [0xFF; 2] => {
                Cell::Text(Some(from_utf16(self.read_length_prefixed(2))))
            }
            0xE7 => {
                self.take(8);
                let chunks = std::iter::repeat_with(|| self.read_length_prefixed(4));
                let chunks: Vec<_> = chunks.take_while(|chunk| !chunk.is_empty()).collect();
                Cell::Text(Some(from_utf16(&chunks.concat())))
            }
            other => panic!("a parameter of type {other:#x}"),
        }
    }
}
