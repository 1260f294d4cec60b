from whymiss.cli import main

main()
