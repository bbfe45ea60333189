"""Reading table files. Each line is data, header, preamble or blank, or the file is refused."""
