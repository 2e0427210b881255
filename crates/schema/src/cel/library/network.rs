//! IP addresses and networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Called, charge_arguments, not_a};
use crate::cel::Result;
use crate::cel::meter::Meter;
use crate::cel::value::Cidr;
use crate::cel::value::Val::{self, Bool, Int, Ip, String as Str};

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    Ok(Some(match (name, arguments) {
        ("ip", [Str(text)]) => Ip(parse_ip(text)?),
        ("isIP", [Str(text)]) => Bool(parse_ip(text).is_ok()),
        ("ip.isCanonical", [Str(text)]) => Bool(parse_ip(text)?.to_string() == **text),
        (".family", [Ip(address)]) => Int(if address.is_ipv4() { 4 } else { 6 }),
        (".isUnspecified", [Ip(address)]) => Bool(address.is_unspecified()),
        (".isLoopback", [Ip(address)]) => Bool(address.is_loopback()),
        (".isLinkLocalUnicast", [Ip(address)]) => Bool(is_link_local(address)),
        (".isLinkLocalMulticast", [Ip(IpAddr::V4(address))]) => Bool(matches!(address.octets(), [224, 0, 0, _])),
        (".isLinkLocalMulticast", [Ip(IpAddr::V6(address))]) => Bool(address.segments()[0] & 0xff0f == 0xff02),
        (".isGlobalUnicast", [Ip(address)]) => {
            let special = address.is_unspecified() || address.is_loopback() || *address == Ipv4Addr::BROADCAST;
            Bool(!special && !address.is_multicast() && !is_link_local(address))
        }
        ("cidr", [Str(text)]) => Val::Cidr(Cidr::parse(text)?),
        ("isCIDR", [Str(text)]) => Bool(Cidr::parse(text).is_ok()),
        (".ip", [Val::Cidr(network)]) => Ip(network.address),
        (".prefixLength", [Val::Cidr(network)]) => Int(network.length.into()),
        (".masked", [Val::Cidr(network)]) => Val::Cidr(network.masked()),
        (".containsIP", [Val::Cidr(network), Ip(address)]) => Bool(network.holds(*address)),
        (".containsIP", [Val::Cidr(network), Str(text)]) => Bool(network.holds(parse_ip(text)?)),
        (".containsCIDR", [Val::Cidr(network), Val::Cidr(other)]) => Bool(network.covers(*other)),
        (".containsCIDR", [Val::Cidr(network), Str(text)]) => Bool(network.covers(Cidr::parse(text)?)),
        _ => return Ok(None),
    }))
}

/// Kubernetes refuses zones, leading zeros and IPv4 addresses mapped into IPv6.
fn parse_ip(text: &str) -> Result<IpAddr> {
    let address = text.parse::<IpAddr>().ok().filter(|address| address.to_canonical() == *address);
    address.ok_or_else(|| not_a("an IP address", text))
}

fn is_link_local(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

impl Cidr {
    fn parse(text: &str) -> Result<Self> {
        let network = text.split_once('/').and_then(|(address, digits)| {
            let (address, length) = (parse_ip(address).ok()?, digits.parse::<u8>().ok()?);
            let fits = length <= if address.is_ipv4() { 32 } else { 128 };
            (fits && length.to_string() == digits).then_some(Self { address, length })
        });
        network.ok_or_else(|| not_a("a network address", text))
    }

    fn masked(self) -> Self {
        let length = self.length.into();
        let address = match self.address {
            IpAddr::V4(address) => (address & !Ipv4Addr::from_bits(u32::MAX.unbounded_shr(length))).into(),
            IpAddr::V6(address) => (address & !Ipv6Addr::from_bits(u128::MAX.unbounded_shr(length))).into(),
        };
        Self { address, ..self }
    }

    fn holds(self, address: IpAddr) -> bool {
        Self { address, ..self }.masked() == self.masked()
    }

    fn covers(self, other: Self) -> bool {
        self.length <= other.length && self.holds(other.address)
    }
}
