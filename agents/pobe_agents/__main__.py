"""`python -m pobe_agents` is the `pobe` command."""

from pobe_agents.cli import main

if __name__ == "__main__":
    main()
