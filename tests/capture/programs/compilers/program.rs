// A thread, collections and a caught panic; then a million stores.
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

#[no_mangle]
#[allow(non_upper_case_globals)]
static witness: AtomicU64 = AtomicU64::new(0);

fn main() {
    let squares: BTreeMap<String, u64> = (0..100).map(|i| (i.to_string(), i * i)).collect();
    let sum = std::thread::spawn(move || squares.values().sum::<u64>());
    println!("{}", sum.join().unwrap());
    let unwound = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(1)));
    println!("{}", unwound.is_err());
    for i in 0..1_000_000 {
        unsafe { (&witness as *const AtomicU64 as *mut u64).write_volatile(i) };
    }
}
