---
# Templates, and the label values that they give.
'{{ (split " " "Rack (Gen 2)")._0 }}': Rack
'{{ (splitn "-" 2 "a-b-c")._1 }}': b-c
'{{ splitList "." "6.1.0" | rest | join "_" }}': "1_0"
'{{ splitList "" "abc" | reverse | initial | join "" }}': cb
'{{ list "b" "" "a" "b" | compact | uniq | sortAlpha | join "." }}': a.b
'{{ without (append (list 1 2) 3) 2 | join "-" }}': 1-3
'{{ has "a" (list "a") }}-{{ contains "ac" "Rack" }}-{{ hasPrefix "a" "Rack" }}-{{ hasSuffix "k" "Rack" }}': true-true-false-true
'{{ "v1.2-rc" | trimPrefix "v" | trimSuffix "-rc" }}{{ trimAll "_" "_x_" }}{{ nospace "a b" }}': 1.2xab
'{{ default "none" "" }}-{{ 0 | default 7 }}-{{ empty "a" }}-{{ ternary "y" "n" true }}': none-7-false-y
'{{ printf "%s-%03d-%x-%v" "a" 7 255 true }}{{ print "b" 1 }}{{ toString 2 }}': a-007-ff-trueb12
'{{ add 1 "2" 3 }}.{{ sub 5 2 }}.{{ mul 2 (atoi "4") }}.{{ div -7 2 }}.{{ mod -7 2 }}.{{ max 1 9 }}.{{ min 4 (int "x") }}': 6.3.8.-3.-1.9.0
'{{ regexMatch "^[[:alpha:]]+$" "abc" }}-{{ regexFind "[0-9]+" "A100 80GB" }}': true-100
'{{ regexFindAll "[0-9]+" "1 22 333" 2 | join "." }}': "1.22"
'{{ regexSplit "[ ,]+" "a, b c" -1 | join "." }}-{{ regexSplit "x*" "abxc" -1 | join "." }}': a.b.c-a.b.c
'x{{ regexSplit "a" "abaca" -1 | join "." }}x{{ regexSplit "b" "abcbd" 2 | join "." }}': x.b.c.xa.cbd
'{{ regexReplaceAll "[^-A-Za-z0-9_.]+" "Rack (Gen 2)x" "_" }}': Rack_Gen_2_x
'{{ regexReplaceAll "(a)(b)" "ab" "${2}$1.$1x" }}z{{ regexReplaceAllLiteral "b*" "abc" "0" }}': ba.z0a0c0
'{{ $n := 0 }}{{ range $i, $x := list "a" "b" }}{{ $i }}{{ $x }}{{ $n = add1 $n }}{{ end }}.{{ $n }}': 0a1b.2
'{{ with $parts := split "-" "p-q" }}{{ range $value := $parts }}{{ $value }}{{ end }}{{ end }}': pq
