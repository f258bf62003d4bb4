own(x) = strcol('matrix') eq matrix ? x : NaN
first_exit(name) = own(column('replica') == 1 && number(name) >= t_first ? number(name) : NaN)
# A close view draws values in units of the edge, or the Hessian's from its lower edge in widths.
closely(x) = signed ? (x - number('lower_edge'))/(number('edge') - number('lower_edge')) : x/number('edge')
level(name) = close ? closely(number(name)) : number(name)
letter(n) = '{/:Bold ('.'abcdef'[n:n].')} '
caption(matrix) = matrix eq 'weight' ? 'Weight' : matrix eq 'gradient' ? 'Gradient' : 'Hessian'

# One matrix has two rows: its spectrum, and a close view. Otherwise each has one.
alone = |matrices| == 1
rows = alone ? 2 : |matrices|
bottom = 0.48/height
between = (alone ? 0.39 : 0.52)/height
pitch = (top - bottom + between)/rows

do for [kind in formats] {
  eval begin_figure
  do for [row = 1:rows] {
    m = alone ? 1 : row
    matrix = matrices[m]
    signed = matrix eq 'hessian'
    close = alone && row == 2
    has_theory = with_theory[m]
    has_sim = with_sim[m]
    # With only one side, both names stand for it.
    sampled = 'branches_'.matrix.(has_sim ? '_sim.csv' : '_theory.csv')
    predicted = 'branches_'.matrix.(has_theory ? '_theory.csv' : '_sim.csv')

    set tmargin at screen top - (row - 1)*pitch
    set bmargin at screen top - row*pitch + between
    set lmargin at screen 0.095
    set rmargin at screen 0.63
    unset logscale
    if (log_time) { set logscale x }
    if (!signed) { set logscale y }
    set xtics autofreq
    set xrange [t_first:t_last]
    set xlabel (row == rows ? 'flow time {/:Italic t}' : '') offset 0,0.4
    set format x (alone && !close ? '' : '%h')
    set format y (signed || close ? '%h' : '10^{%T}')
    set ytics autofreq
    if (!close) {
      set label 2 letter(alone ? 1 : 2*row - 1).caption(matrix).' spectrum of one replica' \
        at graph 0,1 offset 0,0.8
      set ylabel quantity(matrix) offset 0,0
      set yrange [value_low[m]:value_high[m]]
      set key at graph 0.01,1 top left Left reverse samplen 1.5 maxrows 2 font ',8'
    } else {
      set label 2 letter(2).'Near the edge' at graph 0,1 offset 0,0.8
      if (signed) {
        set ylabel '(value − edge) / width' offset 0,0
        set yrange [-0.9:0.35]
      } else {
        set ylabel (matrix eq 'weight' ? 'eigenvalue' : 'value').' / edge' offset -0.6,0
        set ytics (0.7, 1, 1.5, 2, 3)
        set yrange [0.6:3.6]
      }
      if (has_theory) {
        set label 3 'predicted '.(signed ? 'entry' : 'exit') at graph 0.45,1.06 font ',8' offset 0.5,0 \
          point pointtype 9 pointsize 0.8 linecolor rgb grey
      }
      if (has_sim) {
        set label 4 'sampled '.(signed ? 'entry' : 'exit') at graph 0.76,1.06 font ',8' offset 0.5,0 \
          point pointtype 8 pointsize 0.8 linecolor rgb grey
      }
    }
    if (row > 1) { unset key; unset label 1 }
    # The Hessian's other outliers are drawn too, in grey.
    others = signed && !close
    plot for [i = 1:signed] predicted using 't':(level('lower_edge')):(level('edge')) \
           with filledcurves fillstyle solid noborder linecolor rgb 0xf0f0f0 notitle, \
         for [q = 0:40:10] sampled using 't':(level('bulk_q'.q)):(level('bulk_q'.(100 - q))) \
           with filledcurves fillstyle solid noborder linecolor rgb 0x010101*(232 - 1.5*q) \
           title (q != 10 || !(has_sim || matrix eq 'weight') ? '' : has_sim ? 'sampled bulk' : 'bulk'), \
         for [i = 0:signed] predicted using 't':(level(i ? 'lower_edge' : 'edge')) \
           with lines linecolor 'black' linewidth 1.1 \
           title (i ? '' : has_theory ? 'predicted edge' : 'edge'), \
         for [i = 1:close] predicted using 't':(level(signed ? 'lower_threshold' : 'threshold')) \
           with lines dashtype (4,6) linewidth 0.7 linecolor rgb grey notitle, \
         for [i = 1:others] 'outliers.csv' using 't':(own(from('theory', column('value')))) \
           with points pointtype 7 pointsize 0.14 linecolor rgb grey notitle, \
         for [i = 1:others] 'outliers.csv' using 't':(own(from('sim', column('value')))) \
           with points pointtype 6 pointsize 0.3 linewidth 0.6 linecolor rgb '#aaaaaa' notitle, \
         for [i = 1:has_theory*modes] predicted using 't':(level('branch_'.i)) \
           with lines linewidth 1.3 linecolor rgb colour(i) notitle, \
         for [i = 1:has_sim*modes] sampled every marker_stride \
           using 't':(level('branch_'.i)) with points pointtype 6 pointsize 0.42 \
           linecolor rgb colour(i) notitle, \
         for [i = 1:close*has_theory] 'replicas.csv' \
           using (first_exit('t_theory')):(signed ? 0.12 : 0.87):(row_colour(0)) \
           with points pointtype 9 pointsize 0.8 linecolor rgb variable notitle, \
         for [i = 1:close*has_sim] 'replicas.csv' \
           using (first_exit('t_sim')):(signed ? 0.24 : 0.74):(row_colour(0)) \
           with points pointtype 8 pointsize 0.8 linecolor rgb variable notitle, \
         for [i = 1:has_theory] keyentry with lines linewidth 1.3 linecolor rgb grey \
           title 'predicted branch', \
         for [i = 1:has_sim] keyentry with points pointtype 6 pointsize 0.42 \
           linecolor rgb grey title 'sampled branch'
    unset for [i = 3:4] label i

    if (close || !alone) {
      if (alone) { set tmargin at screen top }
      set lmargin at screen 0.735
      set rmargin at screen 0.985
      set label 2 letter(alone ? 3 : 2*row).sprintf('Median of %d replica%s', replicas, replicas > 1 ? 's' : '')
      set xlabel (row == rows ? 'teacher mode {/:Italic i}' : '')
      # Very large or small times share one power of ten, so that the tic labels stay short.
      decade = abs(log10(exit_high[m])) < 3 ? 0 : floor(log10(exit_high[m]))
      set ylabel (signed ? 'entry time' : 'exit time').(decade ? sprintf(' / 10^{%d}', decade) : '') offset 0.3,0
      unit = 10.0**decade
      unset logscale
      set format '%h'
      set xtics ceil(modes/8.0)
      set ytics autofreq
      set xrange [0.4:modes + 0.6]
      set yrange [0:exit_high[m]/unit]
      if (m == 1) { set key at graph 0.01,1 top left samplen 1.5 maxrows 4 }
      shift = has_theory && has_sim ? 0.14 : 0
      size = modes <= 12 ? 0.7 : 0.4
      plot for [i = 1:has_theory] keyentry with points pointtype 5 pointsize 0.6 linecolor rgb grey \
             title 'theory', \
           for [i = 1:has_sim] keyentry with points pointtype 6 pointsize 0.7 linecolor rgb grey \
             title 'simulation', \
           for [i = 1:with_limit[m]] 'exits.csv' using 'mode':(number('t_large_d')/unit) \
             with lines dashtype (8,8) linecolor rgb grey title '{/:Italic d}, {/:Italic P} → ∞', \
           for [i = 1:has_theory] 'exits.csv' \
             using (column('mode') - shift):(own(number('t_theory'))/unit):(error('t_theory_se')/unit):(row_colour(0)) \
             with yerrorbars pointtype 5 pointsize 0.85*size linecolor rgb variable notitle, \
           for [i = 1:has_sim] 'exits.csv' \
             using (column('mode') + shift):(own(number('t_sim'))/unit):(error('t_sim_se')/unit):(row_colour(0)) \
             with yerrorbars pointtype 6 pointsize size linecolor rgb variable notitle
    }
  }
  unset multiplot
}
