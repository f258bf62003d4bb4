# A method has one colour throughout. Panels of the first row stand `offset` inches below the top.
panel(column, offset, tall) = sprintf("set lmargin at screen %g; set rmargin at screen %g; \
  set tmargin at screen %g; set bmargin at screen %g", 0.08 + 0.333*column, 0.315 + 0.333*column, \
  top - offset/height, top - (offset + tall)/height)
of(method, x) = column('method') == method ? x : NaN
trained(x) = strcol('stage') eq 'trained' ? x : NaN
own(dummy) = colour(column('method'))
by_method = "set xrange [0.4:modes + 0.6]; unset xlabel; set xtics ('' 0) rotate by 45 right font ',7'; \
  do for [i = 1:modes] { set xtics add (methods[i] i) }"
by_number = "set autoscale x; set xtics autofreq norotate center font ',8'"
set pointintervalbox 0
tall = 1.7 - (heading eq '' ? 0 : 0.1)

do for [kind in formats] {
  eval begin_figure
  unset key
  unset logscale
  set format y '% h'
  set ytics font ',8'
  set autoscale y
  eval by_method

  eval panel(0, 0, tall)
  set label 2 '{/:Bold (a)} All classes' at graph 0,1 offset 0,0.8
  set ylabel 'accuracy, %' offset 1,0
  set offsets 0, 0, 0.1, 0.1
  plot for [i = 0:1] 'longtail.csv' \
         using (strcol('stage') eq word('trained crt', i + 1) ? column('method') + 0.2*i : NaN):(number('all')):(error('all_se')):(own(0)) \
         with yerrorbars pointtype 7 - i pointsize 0.5 linecolor rgb variable

  unset label 1
  eval panel(1, 0, tall)
  set label 2 '{/:Bold (b)} Few-shot classes'
  plot for [i = 0:1] 'longtail.csv' \
         using (strcol('stage') eq word('trained crt', i + 1) ? column('method') + 0.2*i : NaN):(number('few')):(error('few_se')):(own(0)) \
         with yerrorbars pointtype 7 - i pointsize 0.5 linecolor rgb variable
  unset offsets

  eval panel(2, 0, tall)
  set label 2 '{/:Bold (c)} Cost'
  set ylabel 'seconds an epoch'
  set yrange [0:*]
  plot 'longtail.csv' using (trained(column('method'))):(number('epoch_seconds')):(0.7):(own(0)) \
         with boxes fillstyle solid noborder linecolor rgb variable

  if (rows == 2) {
    eval by_number
    eval panel(0, 2.7, tall)
    set label 2 '{/:Bold (d)} Sharpness by class'
    set xlabel 'images in the class' offset 0,0.4
    set ylabel 'top eigenvalue ●, trace ○' offset 2,0
    stats [*:*] [*:*] 'hessians.csv' using 'samples':'largest' nooutput
    set xrange [STATS_min_x/1.2:STATS_max_x*1.2]
    if (STATS_max_x > 8*STATS_min_x) { set logscale x }
    set autoscale y
    if (STATS_min_y > 0) { set logscale y }
    plot for [i = 1:modes] 'hessians.csv' using 'samples':(of(i, column('largest'))):(error('largest_se')) \
           with yerrorlines pointtype 7 pointsize 0.4 linecolor rgb colour(i), \
         for [i = 1:modes] 'hessians.csv' using 'samples':(of(i, column('trace'))) \
           with linespoints dashtype 3 pointtype 6 pointsize 0.4 linecolor rgb colour(i)

    unset logscale
    eval panel(1, 2.7, tall)
    set label 2 '{/:Bold (e)} Rarest class: trace'
    set xlabel 'epoch'
    set ylabel 'trace' offset 1,0
    stats [*:*] [*:*] 'traces.csv' using 'epoch' nooutput
    set xrange [0:1.05*STATS_max]
    set yrange [0:1e-9<*]
    plot for [i = 1:modes] 'traces.csv' using 'epoch':(of(i, number('trace'))):(error('trace_se')) \
           with yerrorlines pointtype 7 pointsize 0.4 linecolor rgb colour(i)

    eval panel(2, 2.7, tall)
    set label 2 '{/:Bold (f)} Rarest class: spectrum'
    set xlabel 'eigenvalue'
    set ylabel 'density'
    set autoscale x
    set xtics font ',7'
    set logscale y
    set format y '10^{%T}'
    set yrange [1e-9:10]
    plot 1e-10, for [i = 1:modes] 'density.csv' \
           using 'value':(of(i, column('label') == rarest ? column('density') + 1e-10 : NaN)) \
           with lines linecolor rgb colour(i)
  }
  unset multiplot
}
