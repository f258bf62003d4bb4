all_links = 'flow meanfield volterra weight gradient hessian exits'
link_colour(link) = distinct[1 + (sum [i = 2:7] (word(all_links, i) eq link ? i - 1 : 0))]
in(link, x) = strcol('link') eq link && strcol('prediction') ne '' ? x : NaN
# The links that predict the risk come first.
curves = sum [i = 1:3] (strstrt(links, word(all_links, i)) > 0)
# Errors in units of the tolerance. One beyond the frame is drawn on it.
seen = 0
reach = 4
clipped(x) = x > reach ? reach : x < -reach ? -reach : x
miss(dummy) = clipped((number('prediction') - number('estimate'))/number('tolerance'))
bar(dummy) = 2*error('standard_error')/number('tolerance')
mark(dummy) = strcol('verdict') eq 'agrees' ? 7 : strcol('verdict') eq 'disagrees' ? 2 : 6
# A link's rows are spread over its slot.
place(slot) = (seen = column(0) == 0 ? 0 : seen, in(word(links, slot), 1) != 1 ? NaN : \
  (seen = seen + 1, slot + 0.8*((seen - 0.5)/word(counts, slot) - 0.5)))

do for [kind in formats] {
  eval begin_figure
  set tmargin at screen top
  set bmargin at screen 0.48/height

  set lmargin at screen 0.095
  set rmargin at screen 0.42
  set label 2 '{/:Bold (a)} Learning curve' at graph 0,1 offset 0,0.8
  set xlabel 'step' offset 0,0.4
  set ylabel 'risk' offset 1,0
  set autoscale
  set xrange [0:*]
  set xtics autofreq font ',8'
  stats 'simulate.csv' using 'risk' nooutput
  if (STATS_min > 0 && STATS_max > 10*STATS_min) { set logscale y; set format y '10^{%T}' }
  set key at graph 1,1 top right vertical samplen 2 font ',8'
  unset object
  plot 'simulate.csv' using 'step':(column('risk') - error('risk_se')):(0):(2*error('risk_se')) \
         with vectors nohead linecolor 'black' notitle, \
       'simulate.csv' using 'step':'risk' with points pointtype 6 pointsize 0.5 linecolor 'black' title 'simulation', \
       for [slot = 1:curves] 'check.csv' \
         using 'step':(in(word(links, slot), number('prediction'))) \
         with lines linewidth 1.3 linecolor rgb link_colour(word(links, slot)) title word(links, slot)

  unset label 1
  unset logscale y
  set format y '% h'
  set lmargin at screen 0.505
  set rmargin at screen 0.985
  set label 2 '{/:Bold (b)} All comparisons: '.verdict
  unset xlabel
  set ylabel 'error / tolerance' offset 0,0
  set xrange [0.5:(words(links) > 0 ? words(links) : 1) + 0.5]
  set yrange [-reach:reach]
  set xtics ('' 0) scale 0
  do for [slot = 1:words(links)] { set xtics add (word(links, slot) slot) }
  set object 1 rectangle from graph 0,first -1 to graph 1,first 1 behind \
    fillstyle solid noborder fillcolor rgb '#e8e8e8'
  set key at graph 1,1 top right horizontal reverse Left samplen 1 width -1 font ',8'
  plot 0 linecolor rgb grey linewidth 0.6 notitle, \
       for [slot = 1:words(links)] 'check.csv' using (place(slot)):(miss(0) - bar(0)):(0):(2*bar(0)) \
         with vectors nohead linecolor rgb link_colour(word(links, slot)) notitle, \
       for [slot = 1:words(links)] 'check.csv' using (place(slot)):(miss(0)):(mark(0)) \
         with points pointtype variable pointsize 0.4 linecolor rgb link_colour(word(links, slot)) notitle, \
       keyentry with points pointtype 7 pointsize 0.4 linecolor rgb grey title 'agrees', \
       keyentry with points pointtype 6 pointsize 0.4 linecolor rgb grey title 'too noisy', \
       keyentry with points pointtype 2 pointsize 0.4 linecolor rgb grey title 'disagrees'
  unset multiplot
}
