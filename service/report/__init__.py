"""An evaluation as people read it: tables for a terminal, and one self-contained page with plots."""
