import whymiss


def include() -> None:
    """Print the directory of whymiss.h and whymiss.f90, which mark regions, phases and names."""
    print(whymiss.include_directory())
