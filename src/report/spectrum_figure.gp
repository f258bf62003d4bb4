# Of a mode's several roots, only the first is numbered.
once(mode) = strstrt(seen, ' '.mode.' ') ? '' : (seen = seen.' '.mode.' ', mode)

do for [kind in formats] {
  eval begin_figure
  seen = ''
  set tmargin at screen top
  set bmargin at screen 0.48/height
  set xlabel quantity(matrix) offset 0,0.4
  set key at graph 1,1.14 top right horizontal samplen 1.5 width -1 font ',8'

  set lmargin at screen 0.085
  set rmargin at screen 0.48
  set label 2 '{/:Bold (a)} Bulk' at graph 0,1 offset 0,0.8
  set ylabel 'density' offset 0.5,0
  set xrange [bulk_range[1]:bulk_range[2]]
  set xtics autofreq
  set yrange [0:1e-300<*]
  unset object
  plot 0 linecolor 'black' linewidth 0.8 notitle, \
       for [i = 1:has_sim] 'histogram.csv' \
         using ((column('low') + column('high'))/2):'density':(column('high') - column('low')) \
         with boxes fillstyle solid noborder linecolor rgb '#cccccc' title 'sampled', \
       for [band = 1:bands] 'density.csv' using 'value':(column('band') == band ? column('density') : NaN) \
         with lines linecolor 'black' linewidth 1.2 title (band == 1 ? 'predicted' : '')

  unset label 1
  set lmargin at screen 0.575
  set rmargin at screen 0.975
  set label 2 '{/:Bold (b)} Outliers'
  set ylabel 'residue'
  set xrange [whole_range[1]:whole_range[2]]
  set yrange [0:1.1]
  eval shading
  plot 0 linecolor 'black' linewidth 0.8 notitle, \
       'outliers.csv' using 'value':(from('theory', column('residue'))):(row_colour(0)) \
         with impulses linewidth 1.3 linecolor rgb variable notitle, \
       'outliers.csv' using 'value':(from('theory', 1.05)):(once(strcol('mode'))):(row_colour(0)) \
         with labels font ',7' textcolor rgb variable notitle, \
       'outliers.csv' using 'value':(from('sim', column('residue'))):(row_colour(0)) \
         with points pointtype 6 pointsize 0.42 linecolor rgb variable notitle, \
       for [i = 1:has_sim] keyentry with points pointtype 6 pointsize 0.42 linecolor rgb grey \
         title 'sampled', \
       keyentry with lines linewidth 1.3 linecolor rgb grey title 'predicted'
  unset multiplot
}
