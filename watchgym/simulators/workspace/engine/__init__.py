"""The program that runs bashkit, in a process of its own.

It is loaded as a top-level package, so that it starts without importing the rest of Watchgym.
Hence its imports are relative, and only built-in types cross its pipes.
"""
