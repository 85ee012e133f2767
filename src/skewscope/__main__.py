from skewscope.cli import main

main()
