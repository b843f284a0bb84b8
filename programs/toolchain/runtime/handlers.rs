//! What `std` does on Solana when it panics or runs out of memory. Its own handlers keep their
//! state in statics, and a Solana program has no writable ones.

use crate::alloc::{GlobalAlloc, Layout, System};

unsafe extern "Rust" {
    /// Logs the panic. The program's `entrypoint!` defines it.
    safe fn custom_panic(info: &core::panic::PanicInfo<'_>);
}

unsafe extern "C" {
    safe fn abort() -> !;
}

#[panic_handler]
fn on_panic(info: &core::panic::PanicInfo<'_>) -> ! {
    custom_panic(info);
    abort()
}

#[alloc_error_handler]
fn on_full_heap(_: Layout) -> ! {
    core::panic!("out of memory")
}

/// There is no system heap: `entrypoint!` installs the program's allocator.
#[stable(feature = "alloc_system_type", since = "1.28.0")]
unsafe impl GlobalAlloc for System {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        core::ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
