"""Leaves, trees and bundles: pure functions, no I/O."""
