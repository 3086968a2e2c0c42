"""The papers' libraries, and ImageNet weights."""
