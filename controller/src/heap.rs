//! Tunes the C library's allocator for a run, which makes many small values on several threads.

/// By default glibc grows each thread's heap a page at a time, with a system call for each.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
pub(crate) fn grow_in_large_steps() {
    use nix::libc::{M_MMAP_THRESHOLD, M_TOP_PAD, mallopt};

    // The first takes only addresses until they are used. It also stops glibc from raising the second by itself.
    for (parameter, bytes) in [(M_TOP_PAD, 64 << 20), (M_MMAP_THRESHOLD, 4 << 20)] {
        // SAFETY: it takes no pointer, and there is no other thread yet.
        unsafe { mallopt(parameter, bytes) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub(crate) fn grow_in_large_steps() {}
