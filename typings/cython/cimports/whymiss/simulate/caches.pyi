FETCH_TO_STORE: int
LRU: int
PLRU: int
FIFO: int
RANDOM: int
