"""Primitives, the trees that they build, and visitors over those trees.

| Modules                              | Job                                                |
|--------------------------------------|----------------------------------------------------|
| `nodes`, `depths`, `expr`            | A tree: interned nodes, and their depths           |
| `visitor`, `transformer`             | Walking and rewriting a tree                       |
| `literals`, `printing`, `pictures`   | A tree as text, or as a drawing                    |
| `signature`, `inverses`, `primitive` | A user's function, read from its annotations       |
| `decorator`, `constants`, `lambdas`  | `primitive`, `constant`, `ephemeral` and `lambda_` |
| `overloads`, `arguments`             | The static type of `primitive`                     |

A node, a tree, a visitor and a primitive mention one another in their annotations, so some imports
are only for type checkers. At run time there is no cycle.
"""
