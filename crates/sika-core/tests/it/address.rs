//! The address rule. Nothing here opens a connection.

use std::net::Ipv4Addr;

use proptest::prelude::*;
use sika_core::address::is_public;

fn public(address: &str) -> bool {
    is_public(address.parse().expect("a valid address"))
}

#[test]
fn closed_ranges_end_exactly_at_their_edges() {
    let ranges = [
        ("10.0.0.0", "10.255.255.255"),
        ("100.64.0.0", "100.127.255.255"),
        ("127.0.0.0", "127.255.255.255"),
        ("169.254.0.0", "169.254.255.255"),
        ("172.16.0.0", "172.31.255.255"),
        ("192.0.0.0", "192.0.0.255"),
        ("192.168.0.0", "192.168.255.255"),
        ("203.0.113.0", "203.0.113.255"),
    ];
    for (first, last) in ranges {
        let [low, high] = [first, last].map(|address| address.parse::<Ipv4Addr>().unwrap().to_bits());
        let around = [low - 1, low, high, high + 1].map(|bits| is_public(Ipv4Addr::from(bits).into()));
        assert_eq!(around, [true, false, false, true], "{first} to {last}");
    }
}

#[test]
fn special_addresses_are_closed() {
    let v4 = ["0.0.0.0", "0.1.2.3", "224.0.0.1", "240.0.0.1", "255.255.255.255"];
    let v6 = ["::", "::1", "::10.0.0.1", "fd00::1", "fe80::1", "fec0::1", "ff02::1", "2001::1", "2001:db8::1"];
    for address in v4.into_iter().chain(v6).chain(["64:ff9b:1::1"]) {
        assert!(!public(address), "{address}");
    }
}

#[test]
fn routed_addresses_and_those_of_fake_ip_proxies_are_open() {
    for address in ["1.0.0.0", "223.255.255.255", "198.18.0.1", "2400::1", "2a00::1"] {
        assert!(public(address), "{address}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_ipv4_address_gets_the_same_verdict_inside_ipv6(address: Ipv4Addr) {
        let (high, low) = (address.to_bits() >> 16, address.to_bits() & 0xffff);
        for carrier in [format!("::ffff:{address}"), format!("64:ff9b::{address}"), format!("2002:{high:x}:{low:x}::1")] {
            prop_assert_eq!(public(&carrier), is_public(address.into()), "{}", carrier);
        }
    }
}
