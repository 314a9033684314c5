use super::{Port, Redis, eventually};

const SLOTS: usize = 16384;

/// A private Redis Cluster.
pub struct Cluster {
    /// The first masters, then their replicas.
    pub nodes: Vec<Redis>,
    _buses: Vec<Port>,
}

impl Cluster {
    /// `replicas` is the number for each master. Returns once all are in step.
    pub fn start(masters: usize, replicas: usize) -> Self {
        let buses: Vec<_> = (0..masters * (1 + replicas)).map(|_| Port::free()).collect();
        let config = |bus| format!("cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 4000");
        let nodes: Vec<_> = buses.iter().map(|bus| Redis::with_config(&config(bus))).collect();
        for (place, node) in nodes.iter().enumerate() {
            node.call::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(place + 1).to_string()]);
            if place < masters {
                let [first, last] = [place * SLOTS / masters, (place + 1) * SLOTS / masters - 1].map(|n| n.to_string());
                node.call::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first, &last]);
            }
            for (earlier, bus) in nodes.iter().zip(&buses).take(place) {
                node.call::<()>(&["CLUSTER", "MEET", "127.0.0.1", &earlier.port.to_string(), &bus.to_string()]);
            }
        }
        for (place, node) in nodes.iter().enumerate().skip(masters) {
            let master = id(&nodes[place % masters]);
            eventually("a replica knows its master", || table(node).contains(&master));
            node.call::<()>(&["CLUSTER", "REPLICATE", &master]);
        }
        nodes[masters..].iter().for_each(Redis::await_master);
        for node in &nodes {
            eventually("the nodes agree", || {
                node.call::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
                    && table(node).matches("slave").count() == masters * replicas
            });
        }
        Self { nodes, _buses: buses }
    }

    /// Names every node.
    pub fn url(&self) -> String {
        let hosts: Vec<_> = self.nodes.iter().map(|node| format!("127.0.0.1:{}", node.port)).collect();
        format!("redis://{}", hosts.join(","))
    }

    /// The place in `nodes` of the master that has `key`.
    pub fn master_of(&self, key: &str) -> usize {
        let has =
            |node: &Redis| node.port.is_open() && redis::cmd("EXISTS").arg(key).exec(&mut node.connection()).is_ok();
        super::eventually_some("a master has the key", || self.nodes.iter().position(has))
    }

    /// Moves the slot of `key` to the master at place `to`, a few keys at a time.
    pub fn move_slot(&self, key: &str, to: usize) {
        let (source, target) = (&self.nodes[self.master_of(key)], &self.nodes[to]);
        let slot = source.call::<u16>(&["CLUSTER", "KEYSLOT", key]).to_string();
        target.call::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(source)]);
        source.call::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(target)]);
        let port = target.port.to_string();
        loop {
            let keys: Vec<String> = source.call(&["CLUSTER", "GETKEYSINSLOT", &slot, "10"]);
            if keys.is_empty() {
                break;
            }
            let migrate = ["MIGRATE", "127.0.0.1", &port, "", "0", "30000", "KEYS"].into_iter();
            source.call::<()>(&migrate.chain(keys.iter().map(String::as_str)).collect::<Vec<_>>());
        }
        for node in [target, source] {
            node.call::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(target)]);
        }
        let owner = format!("127.0.0.1:{port}");
        for node in self.nodes.iter().filter(|node| node.port.number != target.port.number && node.port.is_open()) {
            let redirect = || redis::cmd("EXISTS").arg(key).exec(&mut node.connection());
            eventually("the nodes know of the move", || {
                redirect().is_err_and(|error| error.to_string().contains(&owner))
            });
        }
    }
}

fn id(node: &Redis) -> String {
    node.call(&["CLUSTER", "MYID"])
}

fn table(node: &Redis) -> String {
    node.call(&["CLUSTER", "NODES"])
}
