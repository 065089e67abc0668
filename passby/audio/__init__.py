"""Where samples come from: microphone, sound files, ACIDS, standard input."""
