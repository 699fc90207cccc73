from modelwire._cli import main

main()
