"""The command line. A command imports the engine only once it runs, so that help is quick."""
