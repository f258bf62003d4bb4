set datafile separator ','
set datafile columnheaders
set encoding utf8

number(name) = valid(name) && abs(column(name)) < 1e300 ? column(name) : NaN
error(name) = valid(name) ? column(name) : 0
# Okabe and Ito's colours for a few modes, a ramp of falling lightness for many.
array distinct[7] = [0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x7A5195]
ramp(x) = 65536*int(20 + 215*x**1.5) + 256*int(50 + 120*x) + int(140 - 110*x)
colour(mode) = modes <= 7 ? distinct[int(mode)] : ramp((mode - 1.0)/(modes - 1))
bulk = has_sim ? 'branches_sim.csv' : 'branches_theory.csv'
edge = has_theory ? 'branches_theory.csv' : 'branches_sim.csv'
theory_modes = has_theory ? modes : 0
sim_modes = has_sim ? modes : 0
first_exit(side) = column('replica') == 1 && number(side) >= t_first ? number(side) : NaN

do for [kind in formats] {
  if (kind eq 'png') {
    set terminal pngcairo size 2160,990 font 'Sans,9' fontscale 3.1 linewidth 3.1 pointscale 3.1
  }
  if (kind eq 'pdf') { set terminal pdfcairo size 7.2in,3.3in font 'Sans,9' fontscale 0.75 }
  if (kind eq 'svg') { set terminal svg size 720,330 font 'Sans,12' background 'white' }
  set output 'exits.'.kind
  set multiplot
  set border 3 linewidth 0.8
  set tics nomirror out scale 0.6,0.3
  set tmargin at screen (heading eq '' ? 0.91 : 0.85)
  set bmargin at screen 0.15
  set label 1 heading at screen 0.5,0.955 center noenhanced

  # (a) The spectrum of the first replica.
  set lmargin at screen 0.085
  set rmargin at screen 0.62
  set label 2 '{/:Bold (a)} Weight spectrum of one replica' at graph 0,1.05
  set xlabel 'flow time {/:Italic t}' offset 0,0.4
  set ylabel 'eigenvalue of {/:Italic WW}^T/{/:Italic P}' offset 0.8,0
  unset logscale
  if (log_time) { set logscale x }
  set logscale y
  set xtics autofreq
  set format y '10^{%T}'
  set xrange [t_first:t_last]
  set yrange [value_low:value_high]
  set key at graph 0.01,0.995 top left Left reverse samplen 1.5 maxrows 3 width -2 font ',8'
  plot for [q = 0:40:10] bulk using 't':(number('bulk_q'.q)):(number('bulk_q'.(100 - q))) \
         with filledcurves fillstyle solid noborder linecolor rgb 0x010101*(232 - 1.5*q) \
         title (q != 10 ? '' : has_sim ? 'sampled bulk' : 'bulk'), \
       edge using 't':(number('edge')) with lines linecolor 'black' linewidth 1.1 \
         title (has_theory ? 'predicted edge' : 'edge'), \
       for [i = 1:theory_modes] 'branches_theory.csv' using 't':(number('branch_'.i)) \
         with lines linewidth 1.4 linecolor rgb colour(i) notitle, \
       for [i = 1:sim_modes] 'branches_sim.csv' every marker_stride \
         using 't':(number('branch_'.i)) with points pointtype 6 pointsize 0.45 \
         linecolor rgb colour(i) notitle, \
       for [i = 1:has_theory] 'replicas.csv' \
         using (first_exit('t_theory')):(value_low):(0):(value_tick - value_low):(colour(column('mode'))) \
         with vectors nohead linewidth 1.4 linecolor rgb variable notitle, \
       for [i = 1:has_sim] 'replicas.csv' \
         using (first_exit('t_sim')):(value_tick):(colour(column('mode'))) \
         with points pointtype 11 pointsize 0.7 linecolor rgb variable notitle, \
       for [i = 1:has_theory] keyentry with lines linewidth 1.4 linecolor 'gray35' \
         title 'predicted branch', \
       for [i = 1:has_sim] keyentry with points pointtype 6 pointsize 0.45 linecolor 'gray35' \
         title 'sampled branch', \
       for [i = 1:has_theory] keyentry with points pointtype '|' textcolor 'gray35' \
         title 'predicted exit', \
       for [i = 1:has_sim] keyentry with points pointtype 11 pointsize 0.7 linecolor 'gray35' \
         title 'sampled exit'

  # (b) Exit times over all replicas.
  unset label 1
  set lmargin at screen 0.71
  set rmargin at screen 0.985
  set label 2 sprintf('{/:Bold (b)} Exit times, median of %d', replicas) at graph 0,1.05
  set xlabel 'teacher mode {/:Italic i}'
  set ylabel 'exit time' offset 1.2,0
  unset logscale
  set format y '%h'
  set xtics ceil(modes/8.0)
  set xrange [0.4:modes + 0.6]
  set yrange [0:exit_high]
  set errorbars 0.5
  set key maxrows 4
  shift = has_theory && has_sim ? 0.14 : 0
  size = modes <= 12 ? 0.7 : 0.4
  plot for [i = 1:has_limit] 'exits.csv' using 'mode':(number('t_large_d')) \
         with lines dashtype (4,4) linecolor 'gray50' title 'limit {/:Italic d} → ∞', \
       for [i = 1:has_theory] 'exits.csv' \
         using (column('mode') - shift):(number('t_theory')):(error('t_theory_se')):(colour(column('mode'))) \
         with yerrorbars pointtype 5 pointsize 0.85*size linecolor rgb variable notitle, \
       for [i = 1:has_sim] 'exits.csv' \
         using (column('mode') + shift):(number('t_sim')):(error('t_sim_se')):(colour(column('mode'))) \
         with yerrorbars pointtype 6 pointsize size linecolor rgb variable notitle, \
       for [i = 1:has_theory] keyentry with points pointtype 5 pointsize 0.6 linecolor 'gray35' \
         title 'flow', \
       for [i = 1:has_sim] keyentry with points pointtype 6 pointsize 0.7 linecolor 'gray35' \
         title 'simulation'
  unset multiplot
}
