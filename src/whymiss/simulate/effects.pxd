from whymiss.simulate.native cimport rarely, u8, u16, u32, u64

cdef enum:
    MOST_EFFECTS = 4096  # of one access: more than prefetchers of the greatest degree can have

cdef struct Effect:  # switchboard.EFFECT_DTYPE
    u64 address  # of a line
    u32 object
    u16 event
    u8 level
    u8 flags

cdef enum:  # switchboard.EffectFlag
    EVICTED = 1  # or else prefetched
    WAS_DIRTY = 2
    BY_PREFETCH = 4

cdef struct Effects:  # the lines that the access under examination has moved
    bint is_open
    u64 cause  # BY_PREFETCH or 0
    u64 count
    Effect list[MOST_EFFECTS]


cdef inline void note_effect(Effects* effects, u64 key, u64 level, u64 flags) noexcept nogil:
    cdef Effect* effect
    if rarely(effects != NULL) and effects.is_open and effects.count < MOST_EFFECTS:
        effect = effects.list + effects.count
        effect.address, effect.level, effect.flags = key, level, flags | effects.cause
        effects.count += 1


cdef inline u64 blame(Effects* effects, u64 cause) noexcept nogil:
    # Returns the cause that it replaces.
    if rarely(effects != NULL):
        effects.cause, cause = cause, effects.cause
    return cause
