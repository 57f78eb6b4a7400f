class A {
  new(x) { _x = x }
  twice { _x * 2 }
}
var l = [1, "a"]
for (i in 0..2) l.add((new A(i)).twice)
var m = {"k": l.count}
