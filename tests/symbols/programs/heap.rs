// Ways of holding heap blocks in Rust. Each block has a size of its own.
use std::hint::black_box;

#[derive(Clone, Copy)]
#[repr(C)]
struct Point {
    x: f64,
    y: f64,
}

struct World {
    points: Vec<Point>,
    bytes: Box<[u8]>,
    spare: Option<Box<[u8; 100002]>>,
}

static mut TABLE: [u64; 1000] = [1; 1000];

#[inline(never)]
fn create() -> World {
    World {
        points: vec![Point { x: 1.0, y: 2.0 }; 10000],
        bytes: vec![1; 100001].into_boxed_slice(),
        spare: Some(Box::new([1; 100002])),
    }
}

#[inline(never)]
fn briefly(size: usize) {
    let temporary = vec![1u8; size];
    black_box(&temporary);
}

#[inline(never)]
fn borrow(borrowed: &World) {
    for _ in 0..64 {
        briefly(black_box(203));
    }
    black_box((&borrowed.points, &borrowed.bytes, &borrowed.spare));
}

fn main() {
    let world = create();
    let counts = vec![1u32; 25001];
    let mut pushed = Vec::new();
    pushed.push([1u8; 100005]);
    borrow(&world);
    black_box((&counts, &pushed, &raw mut TABLE));
}
