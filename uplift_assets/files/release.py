"""The package's version, which every stored file records."""

VERSION = "0.2.0"
