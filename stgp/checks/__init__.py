"""What is checked when a set or a problem is built: closure and sufficiency.

| Check                                       | Modules                                      |
|---------------------------------------------|----------------------------------------------|
| Every member fits into some program         | `consistency`, with `advice` for its errors  |
| Each primitive copes with its arguments     | `safety`, on values from `edges` and `pools` |
| `Lazy` arguments are called, and no others  | `laziness`                                   |
| Some program can meet the examples          | `sufficiency`, `post`                        |
| No object is compared with a copy of itself | `identity`                                   |

*Probing* calls the user's primitives on made-up arguments. `inspector` judges each call, `guard`
limits its cost, and `confinement` stops it before one of the side effects that `effects` lists.
`report` shows the findings.
"""
