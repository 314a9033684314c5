//! Picks deliveries out of a stream of AMQP frames, as bytes that nothing has interpreted yet.

use bytes::{Buf, Bytes, BytesMut};
use lapin::protocol::constants::{FRAME_BODY, FRAME_END, FRAME_HEADER, FRAME_HEARTBEAT, FRAME_METHOD};
use std::{collections::BTreeMap, io};

/// A frame's type, channel and size.
const FRAME_HEAD: usize = 7;
/// The class and method of `basic.deliver`.
const DELIVER: [u8; 4] = [0, 60, 0, 60];
/// Far above any frame size that a broker agrees to.
const LARGEST_FRAME: usize = 32 << 20;
pub(super) const HEARTBEAT: [u8; 8] = [FRAME_HEARTBEAT, 0, 0, 0, 0, 0, 0, FRAME_END];

#[derive(Debug, Default, Clone, PartialEq)]
pub(super) struct RawDelivery {
    pub consumer: Bytes,
    pub tag: u64,
    pub redelivered: bool,
    pub exchange: Bytes,
    pub routing_key: Bytes,
    pub properties: Bytes,
    pub body: Bytes,
}

/// A delivery of which frames are still to come.
struct Partial {
    delivery: RawDelivery,
    size: usize,
    body: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Splitter {
    input: BytesMut,
    /// By channel, since the frames of different channels may interleave.
    partial: BTreeMap<u16, Partial>,
}

impl Splitter {
    /// Takes the next bytes of the stream. Frames that are no part of a delivery go to `others`, unchanged.
    pub fn feed(&mut self, bytes: &[u8], deliveries: &mut Vec<RawDelivery>, others: &mut BytesMut) -> io::Result<()> {
        self.input.extend_from_slice(bytes);
        while let Some(mut head) = self.input.get(..FRAME_HEAD) {
            let (kind, channel, size) = (head.get_u8(), head.get_u16(), head.get_u32() as usize);
            if size > LARGEST_FRAME {
                return Err(malformed());
            } else if self.input.len() <= FRAME_HEAD + size {
                break;
            }
            let mut frame = self.input.split_to(FRAME_HEAD + size + 1);
            let is_deliver = kind == FRAME_METHOD && frame[FRAME_HEAD..].starts_with(&DELIVER);
            let is_its_content = matches!(kind, FRAME_HEADER | FRAME_BODY) && self.partial.contains_key(&channel);
            if !is_deliver && !is_its_content {
                others.extend_from_slice(&frame);
                continue;
            }
            frame.advance(FRAME_HEAD);
            frame.truncate(size);
            self.add(kind, channel, frame.freeze(), deliveries).ok_or_else(malformed)?;
        }
        Ok(())
    }

    fn add(&mut self, kind: u8, channel: u16, mut content: Bytes, deliveries: &mut Vec<RawDelivery>) -> Option<()> {
        if kind == FRAME_METHOD {
            self.partial.insert(channel, Partial { delivery: deliver(content)?, size: 0, body: Vec::new() });
            return Some(());
        }
        let Partial { delivery, size, body } = self.partial.get_mut(&channel)?;
        if kind == FRAME_HEADER {
            content.try_get_u32().ok()?;
            *size = content.try_get_u64().ok()?.try_into().ok()?;
            delivery.properties = content;
        } else if content.len() == *size {
            delivery.body = content;
        } else {
            body.extend_from_slice(&content);
            if body.len() >= *size {
                delivery.body = std::mem::take(body).into();
            }
        }
        if delivery.body.len() >= *size {
            deliveries.push(self.partial.remove(&channel)?.delivery);
        }
        Some(())
    }
}

fn deliver(mut method: Bytes) -> Option<RawDelivery> {
    method.advance(DELIVER.len());
    Some(RawDelivery {
        consumer: short_string(&mut method)?,
        tag: method.try_get_u64().ok()?,
        redelivered: method.try_get_u8().ok()? & 1 == 1,
        exchange: short_string(&mut method)?,
        routing_key: short_string(&mut method)?,
        ..RawDelivery::default()
    })
}

fn short_string(bytes: &mut Bytes) -> Option<Bytes> {
    let length = bytes.try_get_u8().ok()?.into();
    (length <= bytes.len()).then(|| bytes.split_to(length))
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "what answers there does not speak AMQP 0-9-1")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(kind: u8, channel: u16, content: &[u8]) -> Vec<u8> {
        [&[kind][..], &channel.to_be_bytes(), &(content.len() as u32).to_be_bytes(), content, &[FRAME_END]].concat()
    }

    fn frames_of(delivery: &RawDelivery, channel: u16, frame_size: usize) -> Vec<Vec<u8>> {
        let short = |text: &Bytes| [&[text.len() as u8][..], text].concat();
        let (tag, size) = (delivery.tag.to_be_bytes(), (delivery.body.len() as u64).to_be_bytes());
        let (consumer, route) = (short(&delivery.consumer), [short(&delivery.exchange), short(&delivery.routing_key)]);
        let method = [&DELIVER[..], &consumer, &tag, &[delivery.redelivered.into()], &route.concat()].concat();
        let header = [&[0, 60, 0, 0][..], &size, &delivery.properties].concat();
        let mut frames = vec![frame(FRAME_METHOD, channel, &method), frame(FRAME_HEADER, channel, &header)];
        frames.extend(delivery.body.chunks(frame_size).map(|part| frame(FRAME_BODY, channel, part)));
        frames
    }

    #[test]
    fn deliveries_come_out_whole_however_the_stream_is_cut_and_channels_interleave() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut sent, mut channels) = (Vec::new(), [Vec::new(), Vec::new(), vec![HEARTBEAT.to_vec(); 9]]);
            for tag in 0..10 {
                let mut bytes = |most| (0..random.usize(..most)).map(|_| random.u8(..)).collect::<Bytes>();
                let (consumer, exchange, routing_key) = (bytes(4), bytes(9), bytes(256));
                let (properties, body, redelivered) = (bytes(40), bytes(12), tag % 3 == 0);
                let delivery = RawDelivery { consumer, tag, redelivered, exchange, routing_key, properties, body };
                channels[tag as usize % 2].extend(frames_of(&delivery, 1 + tag as u16 % 2, 5));
                sent.push(delivery);
            }
            let mut stream = Vec::new();
            while let Some(frames) = random.choice(channels.iter_mut().filter(|c| !c.is_empty()).collect::<Vec<_>>()) {
                stream.extend(frames.remove(0));
            }

            let (mut splitter, mut received, mut others) = (Splitter::default(), Vec::new(), BytesMut::new());
            for piece in stream.chunks(random.usize(1..100)) {
                splitter.feed(piece, &mut received, &mut others).unwrap();
            }
            received.sort_by_key(|delivery| delivery.tag);
            assert_eq!((received, others.to_vec()), (sent, HEARTBEAT.repeat(9)), "seed {seed}");
        }
    }
}
