from visual_explica_flows.cli import main

main()
