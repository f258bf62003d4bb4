set datafile separator ','
set datafile columnheaders
set encoding utf8

number(name) = strcol(name) eq '' || strcol(name) eq 'inf' ? NaN : column(name)
error(name) = strcol(name) eq '' ? 0 : column(name)
# Panel (a) draws eigenvalues as they are, panel (b) in units of the edge.
level(name) = number(name)/(relative ? number('edge') : 1)
first_exit(name) = column('replica') == 1 && number(name) >= t_first ? number(name) : NaN

# Okabe and Ito's colours for a few modes, a ramp of rising lightness for many.
array distinct[7] = [0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x7A5195]
ramp(x) = 65536*int(20 + 215*x**1.5) + 256*int(50 + 120*x) + int(140 - 110*x)
colour(mode) = modes <= 7 ? distinct[int(mode)] : ramp((mode - 1.0)/(modes - 1))
row_colour(dummy) = colour(column('mode'))
grey = '#555555'

# With only one side, both names stand for it.
sampled = has_sim ? 'branches_sim.csv' : 'branches_theory.csv'
predicted = has_theory ? 'branches_theory.csv' : 'branches_sim.csv'

do for [kind in formats] {
  if (kind eq 'png') {
    set terminal pngcairo size 2160,1380 font 'Sans,9' fontscale 3 linewidth 3 pointscale 3
  }
  if (kind eq 'pdf') {
    set terminal pdfcairo size 7.2in,4.6in font 'Sans,9' fontscale 0.72 linewidth 1.44 pointscale 0.72
  }
  if (kind eq 'svg') { set terminal svg size 720,460 font 'Sans,12' background 'white' }
  set output 'exits.'.kind
  set multiplot
  set border 3 linewidth 0.8
  set tics nomirror out scale 0.6,0.3
  set errorbars 0.5
  top = heading eq '' ? 0.935 : 0.89
  set label 1 heading at screen 0.5,0.97 center noenhanced

  set lmargin at screen 0.095
  set rmargin at screen 0.63
  unset logscale
  if (log_time) { set logscale x }
  set logscale y
  set xtics autofreq
  set xrange [t_first:t_last]
  do for [relative = 0:1] {
    if (!relative) {
      set tmargin at screen top
      set bmargin at screen 0.55
      set label 2 '{/:Bold (a)} Weight spectrum of one replica' at graph 0,1 offset 0,0.8
      unset xlabel
      set format x ''
      set ylabel 'eigenvalue of {/:Italic WW}^T/{/:Italic P}'
      set ytics autofreq
      set format y '10^{%T}'
      set yrange [value_low:value_high]
      set key at graph 0.01,1 top left Left reverse samplen 1.5 maxrows 2 font ',8'
    } else {
      unset label 1
      set tmargin at screen 0.465
      set bmargin at screen 0.105
      set label 2 '{/:Bold (b)} Near the edge' at graph 0,1 offset 0,0.8
      set xlabel 'flow time {/:Italic t}' offset 0,0.4
      set format x '%h'
      set ylabel 'eigenvalue / edge' offset -0.6,0
      set ytics (0.7, 1, 1.5, 2, 3)
      set format y '%h'
      set yrange [0.6:3.6]
      unset key
      if (has_theory) {
        set label 3 'predicted exit' at graph 0.45,1.06 font ',8' offset 0.5,0 \
          point pointtype 9 pointsize 0.8 linecolor rgb grey
      }
      if (has_sim) {
        set label 4 'sampled exit' at graph 0.76,1.06 font ',8' offset 0.5,0 \
          point pointtype 8 pointsize 0.8 linecolor rgb grey
      }
    }
    plot for [q = 0:40:10] sampled using 't':(level('bulk_q'.q)):(level('bulk_q'.(100 - q))) \
           with filledcurves fillstyle solid noborder linecolor rgb 0x010101*(232 - 1.5*q) \
           title (q != 10 ? '' : has_sim ? 'sampled bulk' : 'bulk'), \
         predicted using 't':(level('edge')) with lines linecolor 'black' linewidth 1.1 \
           title (has_theory ? 'predicted edge' : 'edge'), \
         for [i = 1:relative] predicted using 't':(level('threshold')) with lines \
           dashtype (4,6) linewidth 0.7 linecolor rgb grey notitle, \
         for [i = 1:has_theory*modes] predicted using 't':(level('branch_'.i)) \
           with lines linewidth 1.3 linecolor rgb colour(i) notitle, \
         for [i = 1:has_sim*modes] sampled every marker_stride \
           using 't':(level('branch_'.i)) with points pointtype 6 pointsize 0.42 \
           linecolor rgb colour(i) notitle, \
         for [i = 1:relative*has_theory] 'replicas.csv' \
           using (first_exit('t_theory')):(0.87):(row_colour(0)) \
           with points pointtype 9 pointsize 0.8 linecolor rgb variable notitle, \
         for [i = 1:relative*has_sim] 'replicas.csv' \
           using (first_exit('t_sim')):(0.74):(row_colour(0)) \
           with points pointtype 8 pointsize 0.8 linecolor rgb variable notitle, \
         for [i = 1:has_theory] keyentry with lines linewidth 1.3 linecolor rgb grey \
           title 'predicted branch', \
         for [i = 1:has_sim] keyentry with points pointtype 6 pointsize 0.42 \
           linecolor rgb grey title 'sampled branch'
  }

  unset for [i = 3:4] label i
  set tmargin at screen top
  set lmargin at screen 0.725
  set rmargin at screen 0.985
  set label 2 sprintf('{/:Bold (c)} Median of %d replica%s', replicas, replicas > 1 ? 's' : '')
  set xlabel 'teacher mode {/:Italic i}'
  # Very large or small times share one power of ten, so that the tic labels stay short.
  decade = abs(log10(exit_high)) < 3 ? 0 : floor(log10(exit_high))
  set ylabel (decade ? sprintf('exit time / 10^{%d}', decade) : 'exit time') offset 0.3,0
  unit = 10.0**decade
  unset logscale
  set xtics ceil(modes/8.0)
  set ytics autofreq
  set xrange [0.4:modes + 0.6]
  set yrange [0:exit_high/unit]
  set key at graph 0.01,1 top left samplen 1.5 maxrows 4
  shift = has_theory && has_sim ? 0.14 : 0
  size = modes <= 12 ? 0.7 : 0.4
  plot for [i = 1:has_theory] keyentry with points pointtype 5 pointsize 0.6 linecolor rgb grey \
         title 'flow', \
       for [i = 1:has_sim] keyentry with points pointtype 6 pointsize 0.7 linecolor rgb grey \
         title 'simulation', \
       for [i = 1:has_limit] 'exits.csv' using 'mode':(number('t_large_d')/unit) \
         with lines dashtype (8,8) linecolor rgb grey title '{/:Italic d}, {/:Italic P} → ∞', \
       for [i = 1:has_theory] 'exits.csv' \
         using (column('mode') - shift):(number('t_theory')/unit):(error('t_theory_se')/unit):(row_colour(0)) \
         with yerrorbars pointtype 5 pointsize 0.85*size linecolor rgb variable notitle, \
       for [i = 1:has_sim] 'exits.csv' \
         using (column('mode') + shift):(number('t_sim')/unit):(error('t_sim_se')/unit):(row_colour(0)) \
         with yerrorbars pointtype 6 pointsize size linecolor rgb variable notitle
  unset multiplot
}
