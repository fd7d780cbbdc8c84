"""The reference corpus: scripted episodes of five kinds, on which to try out a monitor."""
