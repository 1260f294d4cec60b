from whymiss.simulate.extents import store as store
