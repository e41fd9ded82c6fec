// Closures, trait objects, sorting, formatting, and a panic through a destructor.
use std::panic;
use std::ptr::{read_volatile, write_volatile};

// As in ../program/marks.h.
const MARK_START: i32 = 0x2b5e_0001;
const MARK_STOP: i32 = 0x2b5e_0004;

extern "C" {
    fn close(descriptor: i32) -> i32;
}

#[inline(never)]
fn opaque(value: u64) -> u64 {
    let mut copy = 0;
    unsafe {
        write_volatile(&mut copy, value);
        read_volatile(&copy)
    }
}

struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) {
        opaque(self.0);
    }
}

// More than a page, so that the prologue probes it.
#[inline(never)]
fn large_frame(seed: u64) -> u64 {
    let mut cells = std::mem::MaybeUninit::<[u64; 1500]>::uninit();
    unsafe { write_volatile(cells.as_mut_ptr().cast::<u64>().add(seed as usize), seed) };
    opaque(seed) + 1
}

#[inline(never)]
fn fails(seed: u64) -> u64 {
    let _guard = Guard(seed);
    if opaque(seed) > 0 {
        panic::resume_unwind(Box::new(seed));
    }
    seed
}

#[inline(never)]
fn work(seed: u64) -> u64 {
    let steps: Vec<Box<dyn Fn(u64) -> u64>> = vec![Box::new(large_frame), Box::new(move |x| x ^ seed)];
    let mut values: Vec<u64> = steps.iter().map(|step| step(seed + 2)).collect();
    values.sort_by_key(|value| opaque(*value));
    let text = format!("{:?} {:>6}", values, "yarn");
    text.len() as u64 + panic::catch_unwind(|| fails(seed)).unwrap_or(3)
}

fn main() {
    unsafe { close(MARK_START) };
    opaque(work(opaque(1)));
    unsafe { close(MARK_STOP) };
}
