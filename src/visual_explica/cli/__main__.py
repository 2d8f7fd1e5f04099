from visual_explica.cli import main

main()
