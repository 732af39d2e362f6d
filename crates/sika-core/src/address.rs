//! Which addresses may be reached on an agent's or a client's behalf.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `address` is on the public internet. Any other is reached only if the config names it.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => match carried_v4(address) {
            Some(carried) => is_public_v4(carried),
            None => is_public_v6(address),
        },
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        // "This network", carrier-grade NAT, protocol assignments, multicast and reserved.
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..]
    );
    // 198.18.0.0/15 counts as public: local proxies in "fake IP" mode map every public name into it.
    !(is_special
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

/// Only 2000::/3 is routed, less Teredo and the range for documentation.
fn is_public_v6(address: Ipv6Addr) -> bool {
    matches!(address.segments(), [0x2000..0x4000, ..]) && !matches!(address.segments(), [0x2001, 0 | 0xdb8, ..])
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to.
fn carried_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}
