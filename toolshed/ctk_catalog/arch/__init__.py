"""GPU architectures: the targets of each release, and what an arch list covers."""
