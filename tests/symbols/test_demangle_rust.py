from whymiss.symbols.demangle import demangle


def test_legacy_escapes():
    parts = "_$LT$demo..Grid$LT$K$C$$RF$V$GT$$u20$as$u20$core..Clone$GT$", "clone", "h" + "0a" * 8
    symbol = "_ZN" + "".join(f"{len(part)}{part}" for part in parts) + "E"
    assert demangle(symbol) == "<demo::Grid<K,&V> as core::Clone>::clone"
