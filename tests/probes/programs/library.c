/* Probes for known.c. */
#include <stdio.h>
#include <whymiss_probe.h>

WHYMISS_PROBE(fields, "stores to bodies.tag", WHYMISS_VALUES)
{
    for (const struct whymiss_event *e = events; e != events + count; e++)
        if (e->index == 3 && e->kind == WHYMISS_STORE)
            printf("%s[3].%s = %d in %s, %lu bytes at %ld\n", e->variable, e->field,
                   e->value.ints[0], e->function, e->size, e->offset);
    return 0;
}

WHYMISS_PROBE(evictions, "stores to mesh->cells", WHYMISS_VALUES | WHYMISS_EVICTIONS)
{
    for (const struct whymiss_event *e = events; e != events + count; e++)
        if (e->index == 8190 && e->line_count == 1 && e->lines->is_evicted)
            printf("%s[8190] = %g missed %d %d in %ld cycles; evicted %s, %lu back, %s\n",
                   e->variable, e->value.doubles[0], e->misses[0], e->cold[1],
                   e->cycles - 30 * e->tlb_misses, e->lines->variable,
                   e->address - e->lines->address, e->lines->is_dirty ? "dirty" : "clean");
    return 0;
}

WHYMISS_PROBE(last, "entries and exits of relax", WHYMISS_ARGUMENTS)
{
    static struct whymiss_event entry, exit;
    for (size_t i = 0; i < count; i++)
        *(events[i].kind == WHYMISS_ENTRY ? &entry : &exit) = events[i];
    if (count)
        return 0;
    printf("%s(%d, %g) = %g\n", entry.function, (int)entry.arguments.integers[0],
           entry.arguments.doubles[0], exit.result.doubles[0]);
    return 7;
}
