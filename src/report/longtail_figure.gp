# A method has one colour throughout, and its loss a kind of dash.
hue(method) = colour(1 + (int(method) - 1) % modes)
dash(method) = 1 + (method - 1)/modes
own(dummy) = hue(column('method'))
of(method, x) = column('method') == method ? x : NaN
place(stage) = strcol('stage') eq word('trained crt', stage + 1) ? column('method') + 0.3*stage : NaN
# A panel's top is `offset` inches below the first row's.
tall = heading eq '' ? 1.7 : 1.6
panel(column, offset) = sprintf("set lmargin at screen %g; set rmargin at screen %g; \
  set tmargin at screen %g; set bmargin at screen %g", 0.09 + 0.332*column, 0.318 + 0.332*column, \
  top - offset/height, top - (offset + tall)/height)
low(name) = number(name) - error(name.'_se')
span(name) = 2*error(name.'_se')

do for [kind in formats] {
  eval begin_figure
  unset key
  unset logscale
  unset xlabel
  set format y '%.4h'
  set ytics font ',8'
  set xrange [0.4:|methods| + 0.7]
  set xtics ('' 0) rotate by 45 right font ',7'
  do for [i = 1:|methods|] { set xtics add (methods[i] i) }

  set ylabel 'accuracy, %' offset 0.5,0
  set yrange [0<*:*<100]
  do for [i = 0:1] {
    eval panel(i, 0)
    group = word('all few', i + 1)
    set label 2 (i == 0 ? '{/:Bold (a)} All classes' : '{/:Bold (b)} Few').(retrained ? ', ○ cRT' : '') \
      at graph 0,1 offset 0,0.8
    plot for [stage = 0:retrained] 'longtail.csv' using (place(stage)):(low(group)):(0):(span(group)):(own(0)) \
           with vectors nohead linecolor rgb variable, \
         for [stage = 0:retrained] 'longtail.csv' using (place(stage)):(number(group)):(own(0)) \
           with points pointtype 7 - stage pointsize 0.45 linecolor rgb variable
    unset label 1
  }

  eval panel(2, 0)
  set label 2 '{/:Bold (c)} Cost'
  set ylabel 'seconds an epoch'
  set yrange [0:*]
  plot 'longtail.csv' using (place(0)):(number('epoch_seconds')):(0.7):(own(0)) \
         with boxes fillstyle solid noborder linecolor rgb variable, \
       'longtail.csv' using (place(0)):(low('epoch_seconds')):(0):(span('epoch_seconds')) \
         with vectors nohead linecolor 'black'

  if (rows == 2) {
    set xtics autofreq norotate center font ',7'
    eval panel(0, 2.7)
    set label 2 '{/:Bold (d)} Top eigenvalue, ○ trace'
    set xlabel 'images in the class' offset 0,0.4
    unset ylabel
    stats [*:*] [*:*] 'hessians.csv' using 'samples':(column('trace') < column('largest') ? column('trace') : column('largest')) nooutput
    set xrange [STATS_min_x/1.2:STATS_max_x*1.2]
    if (STATS_max_x > 8*STATS_min_x) { set logscale x }
    set autoscale y
    if (STATS_min_y > 0) { set logscale y; set yrange [STATS_min_y/2:*] }
    aside(method) = column('samples')*(0.95 + 0.1*method/|methods|)
    plot for [i = 1:|methods|] 'hessians.csv' using (aside(i)):(of(i, column('largest'))):(error('largest_se')) \
           with yerrorlines dashtype dash(i) pointtype 7 pointsize 0.4 linecolor rgb hue(i), \
         for [i = 1:|methods|] 'hessians.csv' using (aside(i)):(of(i, column('trace'))) \
           with points pointtype 6 pointsize 0.4 linecolor rgb hue(i)

    unset logscale
    eval panel(1, 2.7)
    set label 2 '{/:Bold (e)} Rarest class: trace'
    set xlabel 'epoch'
    stats [*:*] [*:*] 'traces.csv' using 'epoch' nooutput
    set xrange [0:1.05*STATS_max]
    set autoscale y
    plot 0 linecolor rgb grey linewidth 0.5, \
         for [i = 1:|methods|] 'traces.csv' using 'epoch':(of(i, number('trace'))):(error('trace_se')) \
           with yerrorlines dashtype dash(i) pointtype 7 pointsize 0.4 linecolor rgb hue(i)

    eval panel(2, 2.7)
    set label 2 '{/:Bold (f)} Rarest class: density'
    set xlabel 'eigenvalue'
    rare(x) = column('label') == rarest ? x : NaN
    stats [*:*] [*:*] 'density.csv' using (rare(column('value'))) nooutput
    decade = 10**floor(log10((STATS_max - STATS_min)/2))
    set xtics decade*(STATS_max - STATS_min > 10*decade ? 5 : STATS_max - STATS_min > 5*decade ? 2 : 1)
    set xrange [STATS_min:STATS_max]
    set logscale y
    set format y '10^{%T}'
    set yrange [1e-9:10]
    plot 1e-10, for [i = 1:|methods|] 'density.csv' using 'value':(of(i, rare(column('density') + 1e-10))) \
           with lines dashtype dash(i) linecolor rgb hue(i)
  }
  unset multiplot
}
