"""The templates that random functions are made of.

`$int` is an expression of a sort, `@int` a variable of it, and `#int` a literal. `$int:x` may also
use `x`, which the template binds; see `BOUND`. `$block` is some statements, and `$loop` the same
with `break` and `continue`. `«a¦b»` is one of some texts. Templates are separated by `;;` or by a
new line, and in a statement `⏎` starts a line and `→` indents it.
"""

BOUND = {"x": "int", "y": "int", "c": "str", "r": "list", "j": "job", "v": "num", "h": "shape"}
"""The sort of each name that templates bind."""

UNPACKABLE = {"iter", "func"}
"""Sorts that cannot pass between Python and native code, so are never arguments or results."""


def _table(**texts):
    return {
        sort: [part.strip() for line in text.strip().splitlines() for part in line.split(";;")]
        for sort, text in texts.items()
    }


LITERALS = _table(
    small="«0¦1¦2¦3¦4» ;; «1¦2¦3» ;; «-1¦-2¦0¦5»",
    int="""
        #small ;; #small ;; #small ;; «7¦8¦9¦16¦17¦24¦-8¦33¦64¦100» ;; «6¦10¦-3¦32¦40¦255¦-77¦1000»
        #small ;; #small ;; «11¦12¦13¦15¦-5» ;; «-1¦0¦1¦2147483648¦9007199254740993¦#edge»
    """,
    edge="«9223372036854775807¦-9223372036854775808¦2305843009213693951¦-4294967296»",
    float="""
        «0.0¦-0.0¦1.0¦-1.0¦2.0¦0.5» ;; «0.1¦2.5¦-3.5¦2.675¦1e-3¦7.25» ;; «0.3¦-0.7¦3.0¦123.456¦1.5»
        «0.1¦0.2¦1e16¦-1e16¦4.0» ;; «inf¦-inf¦nan¦1e308¦5e-324¦9007199254740992.0¦1e-9¦0.25»
    """,
    bool="True ;; False",
    num="""
        #int ;; #int ;; #float ;; #float ;; #bool ;; Level.«LOW¦HIGH» ;; np.float64(#float)
        «np.int64(#small)¦np.float32(0.1)¦np.float32(-2)¦np.uint8(200)¦np.int32(-7)¦np.True_»
    """,
    any="#int ;; #float ;; #bool ;; None ;; None ;; #str ;; #enum ;; #pair ;; Mode.«A¦AB»",
    enum="Colour.«RED¦GREEN¦BLUE»",
    tile="Tile.«FLOOR¦WALL¦GOLD¦BAIT» ;; Tile(«3¦5¦7»)",
    access="Access.«READ¦WRITE» ;; Access(«0¦5¦9»)",
    complex="complex(#float, #float) ;; complex(#small, #small) ;; «1j¦-1j¦0j»",
    bytes="«b''¦b'a'¦b'ab'¦b'abca'¦b'12 Z'» ;; bytes([0, 255, 128])",
    str="""
        «''¦'a'¦'b'¦'ab'¦' '¦','» ;; «'abca'¦'Hello World'¦' a b  c '¦'a,b,,c'¦'aaa'¦'x1Y_z'»
        «'12'¦'-7'¦'3.5'¦'AB'¦'éß'¦'日本'¦'a😀'¦'the quick brown'¦'b'¦'a'»
    """,
    list="Hand([#small, #int, #small]) ;; [] ;; [#int] ;; [#int, #int, #int] ;; [#small, #int, #small, #small] ;; [#small, #small, #int, #int, #int, #small]",
    nums="[#float, #float, #float] ;; [#int, #float] ;; [#num, #num, #num] ;; [#float]",
    words="[] ;; [#str, #str] ;; [#str, #str, #str, #str]",
    grid="[#list, #list] ;; [[#int, #int], [#int, #int], [#int, #int]] ;; [#list] * 2",
    pair="(#int, #int) ;; (#small, #small)",
    tuple="Route(#list) ;; () ;; (#int,) ;; #pair ;; (#int, #int, #int)",
    pairs="[] ;; [#pair, #pair] ;; [#pair, #pair, #pair, #pair]",
    dict="Tally(#pairs, #small) ;; {} ;; {#small: #int} ;; {#small: #int, #small: #int, #int: #int} ;; {0: #int, 1: #int, 2: #int, #int: 1, #int: 2}",
    groups="defaultdict(list) ;; defaultdict(list, {#str: #list})",
    counter="Counter(#list) ;; Counter(#list)",
    ordered="OrderedDict(#pairs)",
    set="Group(#list) ;; set() ;; {#int, #int} ;; {#int, #int, #int, #int} ;; {#int, #int, #int, #int, #int, #int, #int}",
    deque="deque(#list) ;; deque(#list, «0¦2¦3¦5»)",
    job="Job(#small) ;; Job(#int, #float, #list)",
    jobs="[#job, #job, #job] ;; [#job] * 2 ;; []",
    point="Point(#int, #int) ;; Point(#small)",
    box="Box(#any) ;; Box(#int, Box(#num))",
    vector="Vector(#float, #float)",
    shape="«Shape¦Square¦Bag»(#small)",
    array="np.array([#float, #float, #float]) ;; np.array([#small, #small, #int]) ;; np.«zeros¦arange»(3)",
    matrix="np.array([[#float, #float, 1.5], [#float, 2.0, #float]]) ;; np.arange(9).reshape(3, 3)",
    rng="np.random.default_rng(«0¦1¦2¦3¦77»)",
    random="random.Random(«0¦1¦2¦77»)",
    iter="iter(#list) ;; iter(range(#small))",
    func="abs ;; operator.neg ;; (lambda x: x + #small)",
)

EXPRESSIONS = _table(
    small="$int % «2¦3¦5» ;; #small ;; #small",
    int="""
        ($int «+¦-¦*» $int) ;; ($int «+¦-¦*» $int) ;; ($int «//¦%» $int) ;; ($int «&¦|¦^» $int)
        ($int «<<¦>>» $small) ;; («-¦+¦~»$int) ;; abs($int) ;; ($int) ** «0¦2¦3» ;; divmod($int, $int)[«0¦1»]
        ($int if $bool else $int) ;; ($int «and¦or» $int) ;; «min¦max»($int, $int«¦, $int») ;; (@int := $int)
        «int¦round¦math.floor¦math.ceil¦math.trunc»($num) ;; int($str) ;; int($bool) ;; round($int, $small)
        «len¦hash»($«tile¦access¦bytes») ;; $«tile¦access».value ;; hash($complex) ;; $bytes[$small] ;; $bytes.«find¦count»($«bytes¦int») ;; int.from_bytes($«bytes¦list», '«big¦little»', signed=$bool)
        «int¦round¦math.floor¦bool»($exact) ;; ($exact «<¦==¦!=» $«exact¦num») + 0 ;; (THIRD * $int).numerator ;; len(WORD.findall($str))
        Hand($items).total ;; functools.reduce(lambda x, y: $int:xy, $«pair¦tuple»«¦, $int»)
        math.gcd($int, $int) ;; math.isqrt($int) ;; ($int).bit_«length¦count»() ;; pow($int, $int, $int) ;; math.«comb¦lcm»($int % 70, $int) ;; math.factorial($small)
        len($«list¦str¦dict¦set¦deque¦tuple¦words¦jobs») ;; len($«list¦str») ;; len(range($int, $int, $small))
        $«list¦tuple¦deque»[$small] ;; $list[«0¦-1»] ;; $pair[«0¦1¦-1¦$small»] ;; $grid[$small][$small]
        $«list¦tuple¦deque».«count¦index»($int) ;; $list.index($int, $small«¦, $small») ;; @list.pop(«¦$small»)
        «sum¦min¦max¦math.prod»($items) ;; «min¦max»($items, «default=$int¦key=$func¦key=$func, default=0»)
        sum($int:x for x in $items if $bool:x) ;; sum($items, $int) ;; max($int, $int, key=$func) ;; min(0, *$list)
        functools.reduce(lambda x, y: $int:xy, $items«¦, $int») ;; functools.reduce(operator.«add¦xor», $items, 0)
        $dict[$small] ;; $dict.get($int, $int) ;; @dict.«pop¦setdefault»($small, $int) ;; @dict.pop($small) ;; TABLE.get($int, 0)
        @set.pop() ;; @deque.pop«¦left»() ;; $counter[$int] ;; $counter.total() ;; $ordered.get($int, 0) ;; PRIMES[$small]
        heapq.heappop(@list) ;; heapq.«heapreplace¦heappushpop»(@list, $int) ;; bisect.bisect«¦_left»($list, $int«¦, key=$func¦, 1»)
        $str.«find¦rfind¦count¦index»($str) ;; $str.«find¦count»($str, $small«¦, $int») ;; ord($str[«0¦-1»]) ;; hash($«int¦str¦pair¦tuple¦float¦any¦point»)
        $job.size ;; @job.grow(«¦$int¦by=$int») ;; $point.«x¦y¦norm()» ;; $box.depth() ;; $enum.value ;; hash(frozenset($items))
        $shape.«size¦sides¦double¦first_size¦area()¦clip($int)» ;; getattr($shape, 'extra', $int) ;; Bag($int)[$small]
        $func($int) ;; $func($int) ;; next($iter«¦, $int¦, $int») ;; first($iter) ;; (lambda x, y=$int: $int:xy)($int«¦, $int¦, y=$int»)
        configured($int«¦, scale=$int¦, step=$int, other=1») ;; weighted($int, **{'«c¦scale»': $int}) ;; Point(*$list[:2]).norm() ;; noted(@list, $int) ;; checked($int) ;; fibonacci($small) ;; range($int, $int, $small)[$small]
        «weighted¦forwarded»($int«¦, $int¦, c=$int¦, *$pair¦, 1, 2, *$list¦, scale=$int¦, *$tuple») ;; range($small, 9)[$slice].«start¦stop¦step»
        (operator.length_hint($list) if $bool else $int) ;; (date(2024, 2, 27) + timedelta($int)).«day¦month¦weekday()»
        int(«$array.argmax()¦np.argmin($array)¦@rng.integers(9)¦@rng.choice($list)») ;; @random.«randint(0, $small)¦choice($list)¦randrange(9)»
    """,
    exact="""
        «THIRD¦CENT» ;; «Fraction¦Decimal»($«int¦str¦float») ;; Fraction($int, $int) ;; ($exact «+¦-¦*¦/¦//¦%» $«exact¦int») ;; ($num «+¦*¦/» $exact)
        «-¦+¦abs»($exact) ;; «min¦max»($exact, $«exact¦num») ;; sum([$exact, $int]) ;; round($exact, $small) ;; sorted({$exact, $int})[0] ;; (CENT * $int).quantize(CENT)
    """,
    slice="«¦$small»:«¦$small» ;; «¦$small»:«¦$int»:«-1¦2¦-2¦$small»",
    float="""
        ($float «+¦-¦*¦/» $float) ;; ($float «+¦-¦*¦/¦//¦%» $«int¦float») ;; ($int / «$int¦$int¦2**64») ;; ($float * 10**30) ;; (-$float) ;; float($«num¦str¦int»)
        abs($float) ** $«float¦small» ;; ($float if $bool else $float) ;; «min¦max»($float, $float) ;; round($float, $small)
        math.«sqrt¦exp¦log¦sin¦cos¦tanh¦atan¦log2¦log1p¦fabs¦acos¦degrees¦erf¦gamma»($num)
        math.«hypot¦atan2¦pow¦fmod¦remainder¦copysign¦log»($num, $num) ;; math.dist($pair, $pair) ;; math.fsum($nums)
        «abs¦cmath.phase»($complex) ;; $complex.«real¦imag»
        $job.weight ;; $vector.«x¦y» ;; sum($nums, 0.0) ;; @«rng¦random».«random()¦uniform(-1, 2)» ;; «@rng.normal¦@random.gauss»($float, 2.0)
    """,
    num="""
        $int ;; $float ;; $bool ;; ($num «+¦-¦*¦/» $num) ;; ($num «+¦-¦*¦/¦//¦%» $num) ;; («-¦+»$num) ;; abs($num) ;; ($num) ** ($small)
        ($num if $bool else $num) ;; ($num «and¦or» $num) ;; «min¦max»($num, $num) ;; «sum¦min¦max»($nums) ;; $nums[$small] ;; round($num, 1)
        $array[$small] ;; $matrix[$small, $small] ;; $«array¦matrix».«sum¦max¦mean»() ;; np.«abs¦sqrt¦tanh¦sign»($num)
    """,
    bool="""
        ($int «<¦<=¦==¦!=¦>¦>=» $int) ;; ($int «<¦>» $int) ;; ($int % 2 == 0) ;; ($«int¦float» «<¦==» «10**30¦-2**64») ;; ($num «<¦<=¦==¦!=¦>¦>=» $num) ;; ($int < $int <= $int)
        ($bool «and¦or¦&¦|¦^» $bool) ;; (not $«bool¦any¦list¦num¦dict¦vector¦shape¦str¦set¦deque») ;; bool($any)
        ($any «==¦!=» $any) ;; ($any is «¦not »«None¦True¦Colour.RED») ;; ($enum «is¦==¦!=» $enum) ;; ($any in («#any, #any¦$any, $any»))
        ($int «in¦not in» $«list¦tuple¦dict¦set¦deque¦items¦nums¦iter») ;; ($num in «$nums¦$set¦$dict¦range(4)¦{1, 2.5, 3}¦$dict.values()»)
        ($str «in¦==¦<¦>=» $str) ;; ($str in «$words¦VOWELS¦$groups») ;; $str.«startswith¦endswith»(«$str¦($str, 'a')»)
        $str.is«digit¦alpha¦alnum¦space¦lower¦upper¦ascii»() ;; ($pair in «$pairs¦$dict.items()») ;; ($job in $jobs)
        ($list «==¦!=¦<¦>=¦is» $list) ;; ($tuple «==¦!=¦<¦<=» $«tuple¦point») ;; ($set «==¦<¦<=¦>¦>=¦!=» $set) ;; ($dict «==¦!=» $«dict¦ordered»)
        ($job «==¦<¦>=¦is¦!=» $job) ;; ($box «==¦!=¦is» $box) ;; ($vector «==¦<» $vector) ;; ($shape «==¦is» $shape) ;; ($deque == $deque)
        ($grid «==¦<» $grid) ;; $set.is«subset¦superset¦disjoint»($«set¦list») ;; (Key($int, $str) in {Key($int), Key(1, 'a')}) ;; ($counter == $counter) ;; ($dict.«keys¦items»() «==¦!=» «$set¦$dict.keys()¦$dict.items()»)
        «any¦all»($bool:x for x in $items) ;; «any¦all»($«items¦nums¦words») ;; math.is«nan¦inf¦finite»($num) ;; math.isclose($num, $num)
        isinstance($«any¦num», «int¦float¦str¦(bool, tuple)¦int | None») ;; isinstance($shape, «Square¦Bag¦Shape») ;; (type($any) is «int¦str»)
        ($tile «in¦==¦is» $tile) ;; ($complex «==¦!=» $«complex¦num») ;; ($complex in [$complex, $num]) ;; ($bytes «in¦==¦<» $bytes) ;; (not $«tile¦complex¦bytes»)
        hasattr($shape, '«items¦extra¦size»') ;; is_even($small) ;; ($float).is_integer()
    """,
    any="""
        $«int¦float¦str¦bool¦enum¦pair» ;; ($any if $bool else $any) ;; ($any «or¦and» $any) ;; $dict.get($int) ;; $box.value
        ($any, $any)[$small] ;; [$any, $any][«0¦1¦$bool»] ;; {$any: $any, $any: $any}.get($any) ;; next($iter, None) ;; max($list, default=None)
    """,
    array="""
        ($array «+¦-¦*¦/» $«array¦num») ;; $array[::-1] ;; $array.copy() ;; np.«abs¦sort¦cumsum»($array) ;; np.where($array > $int, $array, 0)
        np.pad($array, «$small¦(1, $small)»«¦, 'edge'¦, 'wrap'») ;; np.fromiter($«items¦nums», «float¦int»«¦, $small») ;; np.gradient($array) ;; np.polyval($list, $array)
        np.ptp($matrix, «0¦1») ;; np.apply_along_axis(«sum¦np.max», $small, $matrix) ;; np.abs(np.fft.fft($array))
        $matrix[«$small¦:, $small»] ;; $matrix.sum(axis=«0¦1») ;; np.maximum($array, $array) ;; @rng.«random¦permutation»(3) ;; np.array($«list¦nums»)
    """,
    matrix="$matrix.«T¦copy()» ;; np.«rot90($matrix, $small)¦fliplr($matrix)» ;; ($matrix «+¦*» $«array¦float»)",
    tile="($tile «&¦|¦^» $tile) ;; (~$tile) ;; Tile($small) ;; [*$tile, Tile.WALL][0] ;; ($tile or $tile)",
    access="($access «&¦|¦^» $«access¦int¦bool») ;; ($int «&¦|» $access) ;; (~$access) ;; Access($int)",
    complex="""
        ($complex «+¦-¦*¦/» $«complex¦num») ;; ($num «+¦-¦*¦/» $complex) ;; ($complex) ** ($«small¦float¦complex») ;; (-$complex)
        complex($num, $num) ;; $complex.conjugate() ;; cmath.«exp¦sqrt¦log¦cos»($«complex¦num») ;; cmath.rect($num, $num) ;; sum([$complex, $num])
    """,
    bytes="""
        ($bytes + $bytes) ;; ($bytes * ($small)) ;; $bytes[$slice] ;; $str.encode(«¦'ascii', 'ignore'¦'utf-16'») ;; bytes($«items¦small¦bytes»)
        ($int).to_bytes($small, '«big¦little»', signed=$bool) ;; $bytes.«upper¦strip»() ;; $bytes.decode().encode()
    """,
    enum="Colour(«1¦2¦5¦$small») ;; ($enum if $bool else $enum) ;; list(Colour)[$small] ;; Colour[$enum.name]",
    str="""
        ($str + $str) ;; ($str * ($small)) ;; $str[$small] ;; $str[$slice] ;; $str[$slice] ;; ($str if $bool else $str) ;; $words[$small]
        $str.«upper¦lower¦title¦capitalize¦swapcase¦strip¦lstrip¦rstrip»() ;; $str.«strip¦rstrip¦removeprefix¦removesuffix»($str)
        $str.replace($str, $str«¦¦, 1») ;; $str.«ljust¦rjust¦center¦zfill»($small + 3) ;; $str.«¦r»partition($str)[$small] ;; chr(97 + $small)
        str($exact) ;; WORD.sub('-', $str) ;; WORD.«search¦match»($str)[«0¦1»] ;; ''.join(m[0] for m in re.finditer('a.', $str))
        $str.join($«words¦str») ;; ''.join($str:c for c in $«str¦words») ;; ','.join(map(str, $items)) ;; «min¦max»($«str¦words»)
        «str¦repr»($«int¦num¦any¦list¦pair») ;; f"{@int}-{@«str¦any¦num¦enum»}" ;; f"{@«float¦num»:«.2f¦8.3g¦e»}{@str«!r¦:>4¦»}" ;; f"{@int:0{@small}d}"
        ('%d %s' % ($int, $any)) ;; '{}:{}'.format($int, $any) ;; $enum.name ;; «bin¦oct¦hex»($int) ;; $str.translate({97: $any, 98: None}) ;; type($shape).__name__
    """,
    items="""
        $list ;; $list ;; $list ;; $iter ;; $iter ;; $tuple ;; $set ;; $dict«¦.keys()¦.values()» ;; $deque ;; $point ;; Bag($int)
        range($small) ;; range($small, $small + 3) ;; range($small, $small, «-1¦2¦-2») ;; {#int, #int, #int} ;; ($list if $bool else $«tuple¦set»)
    """,
    iter="""
        iter($items) ;; reversed($«list¦tuple¦deque¦dict») ;; reversed(range($small, 7, 2)) ;; ($int:x for x in $items) ;; (x for x in $items if $bool:x)
        ($int:xy for x in $items for y in $items:x) ;; «map¦filter»($func, $items) ;; filter(None, $items) ;; map(«max¦operator.sub», $items, $items)
        «evens¦ends»($items) ;; flatten([$grid, $int, $pair]) ;; Countdown($small) ;; ($int:xy for x, y in $twos) ;; $counter.elements()
        itertools.chain($items, $items) ;; itertools.chain.from_iterable($«grid¦pairs») ;; itertools.accumulate($items«¦, max¦, initial=$int»)
        itertools.islice($items, $small«¦, $small¦, None, 2») ;; itertools.islice(itertools.«cycle($items)¦count($int, $int)», 5)
        itertools.«takewhile¦dropwhile¦filterfalse»($func, $items) ;; itertools.repeat($int, $small) ;; itertools.compress($items, $items)
        itertools.starmap(operator.mul, $twos)
    """,
    twos="""
        $pairs ;; $pairs ;; zip($items, $items«¦¦, strict=True») ;; enumerate($items«¦, $int») ;; $«dict¦counter¦ordered».items() ;; itertools.pairwise($items)
        itertools.product($items, «$items¦repeat=2») ;; itertools.«combinations¦permutations»($list[:4], 2) ;; itertools.zip_longest($items, $items, fillvalue=0)
    """,
    func="""
        (lambda x: $int:x) ;; (lambda x: $int:x) ;; (lambda x: $bool:x) ;; «adder¦counter»($int) ;; composed($func, $func) ;; ($func if $bool else $func)
        functools.partial(«max¦operator.add¦weighted», $int) ;; @job.grow ;; Bag($int) ;; Shape.clip ;; checked ;; [lambda x: x + y for y in $pair][0]
    """,
    list="""
        [$int, $int] ;; [$int, *$items«¦, $int»] ;; list($items) ;; list($items) ;; $list[$slice] ;; ($list + $list) ;; ($list * ($small)) ;; ([$int] * ($small))
        [$int:x for x in $items] ;; [$int:x for x in $items if $bool:x] ;; [$int:xy for x, y in $twos] ;; [x for r in $grid for x in $list:r]
        [y for x in $items if (y := x % 3)] ;; sorted($items«¦, reverse=$bool¦, key=$func¦, key=$func, reverse=True») ;; sorted(x * 7 % 11 for x in range(40 + $small))
        $list.copy() ;; copy.«¦deep»copy($list) ;; ($list if $bool else $list) ;; ($list or $list) ;; $grid[$small] ;; $job.steps ;; $groups[$str]
        heapq.n«smallest¦largest»($small, $items«¦, key=$func») ;; [$int:j for j in $jobs] ;; [$int:h for h in ($shape, $shape)] ;; [ord(c) for c in $str] ;; @random.sample($list, $small)
    """,
    nums="[$num, $num] ;; [$num:v for v in $nums] ;; sorted($nums«¦, reverse=True¦, key=abs») ;; ($nums + $«nums¦list») ;; $nums[$slice] ;; list({*$nums}) ;; [j.weight for j in sorted([Job(1, v) for v in $nums + $nums])] ;; «list($array)¦$array.tolist()»",
    words="$str.split(«¦$str¦$str, $small¦None, $small») ;; list($str) ;; sorted($words«¦, key=len¦, key=str.lower») ;; [$str:c for c in $words] ;; list(set($«str¦words»)) ;; list($groups)",
    grid="""
        [$list, $list] ;; [$list] * ($small) ;; [$list:x for x in $items] ;; copy.«¦deep»copy($grid) ;; [r[:] for r in $grid] ;; [list(r) for r in zip(*$grid)]
        sorted($grid«¦, key=«len¦sum»») ;; list($groups.values()) ;; [list(r) for r in itertools.«combinations¦permutations¦combinations_with_replacement»($list[:4], $small)]
    """,
    pair="($int, $int) ;; ($int, $int) ;; divmod($int, $int) ;; $pair[::-1] ;; $pairs[$small] ;; «min¦max»($twos) ;; @«dict¦ordered».popitem() ;; ($pair if $bool else $pair)",
    tuple="$pair ;; tuple($items) ;; ($tuple + $tuple) ;; ($tuple * ($small)) ;; $tuple[$slice] ;; ($int, *$«tuple¦items») ;; ($tuple if $bool else $tuple) ;; tuple($point)",
    pairs="list($twos) ;; list($twos) ;; sorted($twos«¦, key=operator.itemgetter(1)¦, key=lambda r: (-r[1], r[0])») ;; [($int:x, x) for x in $items] ;; $counter.most_common(«¦$small») ;; list(set($twos)) ;; [(x, «sum(r)¦next(r)¦len(list(r))») for x, r in itertools.groupby($items«¦, key=$func»)]",
    dict="""
        {$int: $int, $int: $int} ;; {$int:x: $int:x for x in $items} ;; dict($twos) ;; dict($«dict¦counter¦ordered») ;; {**$dict, $int: $int} ;; ($dict | $dict)
        dict.fromkeys($items, $int) ;; $dict.copy() ;; copy.deepcopy($dict)
    """,
    groups="copy.«¦deep»copy($groups) ;; $groups.copy()",
    counter="Counter($items) ;; $counter.copy() ;; ($counter «+¦-¦&¦|» $counter)",
    ordered="OrderedDict($twos) ;; $ordered.copy()",
    set="""
        {$int, $int, $int} ;; set($items) ;; {$int:x for x in $items} ;; ($set «|¦&¦-¦^» $set) ;; ($set «|¦&¦-¦^» $set) ;; {*$items, $int} ;; $set.copy()
        $set.«union¦intersection¦difference¦symmetric_difference»($items) ;; set(frozenset($items)) ;; copy.«¦deep»copy($set) ;; set(range($small, 60, 7))
        ($dict.keys() «|¦&¦-» «$set¦$dict.keys()¦$list») ;; ($set «&¦-» $dict.keys())
    """,
    deque="deque($items«¦, maxlen=3») ;; $deque.copy() ;; copy.deepcopy($deque)",
    job="""
        Job($int«¦, $float¦, steps=$list») ;; $jobs[$small] ;; «min¦max»($jobs«¦, key=lambda j: $int:j¦, key=operator.attrgetter('weight')»)
        copy.«¦deep»copy($job) ;; dataclasses.replace($job, size=$int) ;; ($job if $bool else $job)
    """,
    jobs="[$job, $job] ;; [Job(x) for x in $items] ;; sorted($jobs«¦, key=lambda j: $int:j») ;; copy.deepcopy($jobs) ;; [j for j in $jobs if $bool:j]",
    point="Point($int«¦, $int¦, y=$int») ;; Point(*$pair) ;; $point._replace(«x¦y»=$int) ;; «min¦max»($point, $point)",
    box="Box($«any¦num»«¦, $box») ;; ($box.inner or $box) ;; copy.«¦deep»copy($box) ;; attrs.evolve($box, value=$int)",
    vector="Vector($float, $float) ;; ($vector + $vector) ;; ($vector * $«int¦float») ;; ($int * $vector) ;; (-$vector) ;; sum([$vector, $vector], $vector)",
    shape="«Shape¦Square¦Bag»($int) ;; «Square¦$shape».unit() ;; ($shape if $bool else $shape) ;; copy.«¦deep»copy($shape) ;; (Square if $bool else Bag)($int)",
)

RESULTS = [
    *["int"] * 8,
    *["bool", "num", "float", "str", "list"] * 3,
    *sorted(LITERALS.keys() & EXPRESSIONS.keys() - UNPACKABLE - {"small"}),
]
"""The sorts that a function may return, the commoner ones several times."""

STATEMENTS = _table(
    simple="""
        @int = $int ;; @int «+¦-¦*¦//¦%¦^»= $int ;; @int «+¦-»= $int ;; @num «=¦+=¦*=¦/=» $num ;; @float «=¦+=» $float ;; @any = $any ;; @str «=¦+=» $str
        @int, @int = «$int, $int¦$pair¦$point¦$items» ;; @int, *@list = $items ;; *@list, @int, @int = $items ;; @int = @list[$small] = $int ;; (@int, @int), @any = $pair, $any
        @list = $list ;; @list = @list ;; @list += $items ;; @list *= «0¦2» ;; @list.append($int) ;; @list.append($int) ;; @list.extend($items) ;; @list.insert($int, $int)
        @list[$small] «=¦+=» $int ;; @list[$slice] = $items ;; del @list[«$small¦$slice»] ;; @list.remove($int) ;; @list.«reverse¦clear¦sort»()
        @list.sort(key=$func«¦, reverse=True») ;; @list[$small], @list[$small] = $int, $int ;; @nums.«append($num)¦sort()» ;; @words.append($str)
        heapq.heappush(@list, $int) ;; heapq.heapify(@«list¦pairs¦jobs¦nums») ;; heapq.heappush(@pairs, $pair) ;; bisect.insort«¦_left»(@list, $int)
        @grid[$small][$small] «=¦+=» $int ;; @grid.append($list) ;; @grid[$small] «=¦+=» $list ;; @tuple «=¦+=» $tuple ;; @pair = $pair
        @dict[$int] = $int ;; @dict[$small] += $int ;; del @dict[$small] ;; @dict.update($«dict¦twos») ;; @dict |= $dict ;; @dict.«clear¦popitem»() ;; @dict = $dict
        @groups[$str].append($int) ;; @counter[$int] «+¦-»= $int ;; @counter «+¦-»= $counter ;; @counter.«update¦subtract»($«items¦counter») ;; @ordered[$int] = $int
        @ordered.move_to_end($small«¦, last=False») ;; @ordered.popitem(last=$bool)
        @set.«add¦add¦discard¦remove»($int) ;; @set «|¦&¦-¦^»= $set ;; @set.«¦difference_¦intersection_¦symmetric_difference_»update($items) ;; @set = $set ;; @list = list(@set)
        @deque.append«¦left»($int) ;; @deque.extend«¦left»($items) ;; @deque.«rotate($int)¦reverse()¦clear()¦remove($int)¦insert($small, $int)» ;; @deque[$small] = $int
        @job.size «=¦+=» $int ;; @job.steps = $list ;; @job = $job ;; @jobs.«append¦remove»($job) ;; @jobs[$small].grow() ;; @point = $point ;; @vector += $vector
        @box.value = $«any¦num» ;; @box = Box($int, @box) ;; @shape.«size¦double¦extra¦sides» = $int ;; @shape = $shape ;; @iter = $iter ;; @func = $func
        @array[$small] «=¦+=» $num ;; @array «=¦+=» $array ;; @array[1:] = $«int¦float» ;; @matrix[$small«¦, $small»] = $int ;; @«rng¦random».shuffle(@list)
        @tuple, @tuple = zip(*$twos«¦, strict=True») ;; if $bool: @int = operator.length_hint($list)
        assert $bool«¦, $str» ;; if $bool: return $«int¦any¦list» ;; if $bool: raise «ValueError¦KeyError($int)¦RejectedError('no')¦StopIteration»
    """,
    compound="""
        if $bool:⏎→$block ;; if $bool:⏎→$block⏎else:⏎→$block ;; if $«any¦list¦int»:⏎→$block⏎elif $bool:⏎→$block
        for x in range($small):⏎→$loop:x ;; for x in range(3):⏎→$loop:x ;; for x in $list[:4]:⏎→$loop:x⏎else:⏎→$block
        for y, x in enumerate($items):⏎→if y > 4: break⏎→$loop:xy ;; for x, y in itertools.islice($twos, 4):⏎→$loop:xy
        for c in $«str¦words»[:3]:⏎→$loop:c ;; for j in $jobs[:3]:⏎→$loop:j ;; for r in $grid[:3]:⏎→$loop:r ;; for v in $nums[:3]:⏎→$loop:v
        n§ = 0⏎while n§ < 4 and $bool:⏎→n§ += 1⏎→$loop«¦⏎else:⏎→$block» ;; n§ = 3⏎while True:⏎→if (n§ := n§ - 1) < 0: break⏎→$loop
        for x in $«pair¦tuple»:⏎→if x or $bool:x: late§ = x⏎@int = late§ ;; for x in range(3):⏎→if x: @int += last§⏎→last§ = $int:x
        try:⏎→$block⏎except «Exception¦LookupError¦(ValueError, ZeroDivisionError)¦ArithmeticError¦StopIteration»:⏎→$block«¦⏎else:⏎→$block»
        try:⏎→$block⏎→@int = checked($int)⏎except IndexError:⏎→$block⏎except ValueError as error:⏎→«$block¦raise¦raise KeyError from error¦@str = str(error)¦raise error»
        try:⏎→$block⏎finally:⏎→$block ;; try:⏎→try:⏎→→$block⏎→finally:⏎→→$block⏎except Exception:⏎→pass
        with contextlib.suppress(«IndexError, KeyError¦Exception»):⏎→$block ;; with Logged(@list) as x:⏎→$block:x
        with bracketed(@list«¦, (IndexError, KeyError)¦, Exception») as x:⏎→$block:x
        match $any:⏎→case «None¦True¦0 | 1¦'a'¦Colour.RED»:⏎→→$block⏎→case «int(x)¦(x, _)¦int() as x» if $bool:x:⏎→→$block:x⏎→case «_¦str()¦float()»:⏎→→$block
        match $«list¦tuple¦deque¦point»:⏎→case «[]¦[1, *_]¦[_, 2]»:⏎→→$block⏎→case «[x, y]¦[x, *_, y]¦[x, y, *_]»:⏎→→$block:xy
        match $«point¦job¦shape»:⏎→case «Point(x, 2)¦Job(x, weight=1.0)¦Square(size=x)¦Point(0, x) | Point(x, _)¦Shape(extra=x)»:⏎→→$block:x
        match $dict:⏎→case {«0¦1»: x«¦, 2: 1¦, 2: _»}:⏎→→$block:x
        def f§(x«¦, y=2»):⏎→$nested:x⏎→return $int:x⏎«@func = f§¦@int = f§($int)¦@list = [f§(x) for x in $list[:3]]»
        def f§(x):⏎→if x <= 0: return $int⏎→return f§(x - 1) + $int:x⏎@int = f§($small)
        def g§(r):⏎→for x in r[:4]:⏎→→$nested:x⏎→→«yield $int:x¦if $bool:x: yield x¦yield from $pair:x»«¦⏎→yield $int»⏎«@iter = g§($list)¦@list = list(g§($list))¦for x in g§($list):⏎→$loop:x»
        def g§():⏎→try:⏎→→yield $int⏎→→yield checked($int)⏎→except «ValueError¦LookupError»:⏎→→yield $int⏎«@iter = g§()¦@int = sum(g§())¦@bool = $int in g§()»
    """,
)
