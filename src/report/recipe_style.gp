# panel(i, n, caption) begins the i-th of n panels side by side, from fresh settings.
panel(i, n, caption) = sprintf("unset logscale; unset object; set autoscale; set format '%% h'; \
  set xtics autofreq; set key inside top left vertical Left reverse samplen 2 font ',8'; \
  set tmargin at screen top; set bmargin at screen 0.52/height; \
  set lmargin at screen %g; set rmargin at screen %g; set xlabel offset 0,0.4; \
  set label 2 '%s%s' at graph 0,1 offset 0,0.8", (i - 1.0)/n + 0.1, 1.0*i/n - 0.025, \
  n > 1 ? '{/:Bold ('.'abcdef'[i:i].')} ' : '', caption)

# overlay(run, modes) draws the weight spectrum of an exits run.
overlay(run, modes) = sprintf("set logscale y; set format y '10^{%%T}'; set key bottom right; \
  set xlabel 'flow time {/:Italic t}'; set ylabel quantity('weight'); \
  plot '%s/branches_weight_sim.csv' using 't':(number('bulk_q10')):(number('edge')) \
    with filledcurves fillstyle solid noborder linecolor rgb '#dddddd' notitle, \
  '' using 't':(number('edge')) with lines linewidth 1.1 linecolor 'black' title 'sampled edge', \
  for [m = 1:%d] '' every 4 using 't':(number('branch_'.m)) \
    with points pointtype 3 pointsize 0.4 linecolor rgb distinct[m] notitle, \
  for [m = 1:%d] '%s/branches_weight_theory.csv' using 't':(number('branch_'.m)) \
    with lines linewidth 1.3 linecolor rgb distinct[m] notitle, \
  keyentry with lines linewidth 1.3 linecolor rgb grey title 'predicted root', \
  keyentry with points pointtype 3 pointsize 0.4 linecolor rgb grey title 'sampled branch'", \
  run, modes, modes, run)

exponent(i) = '{/:Italic a} = '.word('0 ½ 1', i)
