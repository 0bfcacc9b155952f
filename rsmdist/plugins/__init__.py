"""Users' own code, named `module:name`: found, carried to where it runs, and blamed when it fails."""

from rsmdist.plugins.plugin import NO_TRUST, Plugin, Trust, find_plugin, is_plugin

__all__ = ["NO_TRUST", "Plugin", "Trust", "find_plugin", "is_plugin"]
