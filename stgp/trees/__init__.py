"""Primitives, trees and visitors, and a tree as text."""
