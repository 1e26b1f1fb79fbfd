//! The names of an address, from the C library so that every source in `nsswitch.conf` counts.
//!
//! No safe wrapper gives the aliases too.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::net::IpAddr;
use std::ptr;

use hostwright_ostext::from_bytes;
use nix::libc::{self, hostent, socklen_t};

const BUFFER_SIZES: [usize; 3] = [1 << 12, 1 << 16, 1 << 20];

unsafe extern "C" {
    fn gethostbyaddr_r(
        address: *const c_void,
        length: socklen_t,
        family: c_int,
        entry: *mut hostent,
        buffer: *mut c_char,
        size: usize,
        found: *mut *mut hostent,
        error: *mut c_int,
    ) -> c_int;
}

/// The canonical name and then the aliases, as `getent hosts` prints them. It may wait long for DNS.
pub fn names_of(address: IpAddr) -> Vec<String> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    for size in BUFFER_SIZES {
        let (mut entry, mut buffer) = (MaybeUninit::<hostent>::uninit(), vec![0; size]);
        let (mut found, mut error) = (ptr::null_mut(), 0);
        // SAFETY: each pointer is to a live value, of the length that goes with it.
        let status = unsafe {
            gethostbyaddr_r(
                octets.as_ptr().cast(),
                octets.len() as socklen_t,
                family,
                entry.as_mut_ptr(),
                buffer.as_mut_ptr(),
                size,
                &raw mut found,
                &raw mut error,
            )
        };
        if status != libc::ERANGE {
            // SAFETY: `found` is null or the filled `entry`, whose texts are in `buffer`. Both are still alive.
            return unsafe { found.as_ref().map_or_else(Vec::new, |entry| names_in(entry)) };
        }
    }
    Vec::new()
}

/// # Safety
///
/// The C library has filled `entry`, so its texts end in NUL, and its list of aliases in a null pointer.
unsafe fn names_in(entry: &hostent) -> Vec<String> {
    let (mut names, mut name, mut aliases) = (Vec::new(), entry.h_name, entry.h_aliases);
    while !name.is_null() {
        // SAFETY: see above.
        names.push(from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into_owned());
        if aliases.is_null() {
            break;
        }
        // SAFETY: the list's end has not been passed.
        name = unsafe { aliases.read() };
        aliases = aliases.wrapping_add(1);
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_names_that_getent_prints() {
        let printed = std::process::Command::new("getent").args(["hosts", "127.0.0.1"]).output().unwrap().stdout;
        let printed = String::from_utf8(printed).unwrap();
        let expected = Vec::from_iter(printed.lines().next().unwrap().split_whitespace().skip(1));
        assert_eq!(names_of([127, 0, 0, 1].into()), expected);
    }
}
