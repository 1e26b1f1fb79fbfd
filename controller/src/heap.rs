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

/// Has the calling thread's heap go on in huge pages. A short run spends a sixth of its time in page faults.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
pub(crate) fn use_huge_pages() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use nix::libc::{MADV_HUGEPAGE, madvise};

    const HUGE_PAGE: usize = 2 << 20;
    /// What glibc has set aside for the thread reaches further.
    const ADVISED: usize = 60 << 20;
    /// Each takes a whole page, however little it does.
    const MOST_THREADS: usize = 3;
    static THREADS: AtomicUsize = AtomicUsize::new(0);

    if THREADS.fetch_add(1, Ordering::Relaxed) >= MOST_THREADS {
        return;
    }
    let mut top = Vec::<u8>::with_capacity(64 << 10);
    let gap = top.as_ptr().align_offset(HUGE_PAGE);
    // SAFETY: this advice changes no content and no permission, and the kernel checks the range.
    unsafe { madvise(top.as_mut_ptr().wrapping_add(gap).cast(), ADVISED, MADV_HUGEPAGE) };
    drop(top);
    // The heap has begun in small pages. Their rest is passed over, and takes no memory.
    std::mem::forget(std::hint::black_box(Vec::<u8>::with_capacity(gap)));
}

#[cfg(not(target_env = "gnu"))]
pub(crate) fn use_huge_pages() {}

#[cfg(not(target_env = "gnu"))]
pub(crate) fn grow_in_large_steps() {}
