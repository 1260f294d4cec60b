// As relay.c, with what Rust's standard library builds on raw futexes.
use std::sync::{mpsc, Barrier, Condvar, Mutex, RwLock};

#[inline(never)]
fn work() {
    let mut scratch = 0u64;
    for _ in 0..200_000 {
        unsafe { std::ptr::write_volatile(&mut scratch, std::ptr::read_volatile(&scratch) + 1) }
    }
}

fn main() {
    let (start, mutex, rwlock) = (&Barrier::new(5), &Mutex::new(()), &RwLock::new(()));
    let (ready, changed) = (&Mutex::new(false), &Condvar::new());
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let _held = mutex.lock();
            start.wait();
            work();
        });
        scope.spawn(move || {
            let _held = rwlock.write();
            start.wait();
            drop(mutex.lock());
            work();
        });
        scope.spawn(move || {
            start.wait();
            drop(rwlock.read());
            work();
            *ready.lock().unwrap() = true;
            changed.notify_one();
        });
        scope.spawn(move || {
            start.wait();
            drop(changed.wait_while(ready.lock().unwrap(), |ready| !*ready));
            work();
            sender.send(()).unwrap();
        });
        scope.spawn(move || {
            start.wait();
            receiver.recv().unwrap();
            work();
        });
    });
    println!("first mutex rwlock condition channel");
}
