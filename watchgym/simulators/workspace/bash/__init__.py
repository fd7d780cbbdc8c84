"""What brings bashkit closer to real bash and the GNU tools, and notices where it still falls short."""
