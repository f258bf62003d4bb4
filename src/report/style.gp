set datafile separator ','
set datafile columnheaders
set encoding utf8
set border 3 linewidth 0.8
set tics nomirror out scale 0.6,0.3
set errorbars 0.5

number(name) = strcol(name) eq '' || strcol(name) eq 'inf' ? NaN : column(name)
error(name) = strcol(name) eq '' ? 0 : column(name)
from(source, x) = strcol('source') eq source ? x : NaN

# Okabe and Ito's colours for a few modes, a ramp of rising lightness for many.
array distinct[7] = [0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, 0x7A5195]
ramp(x) = 65536*int(20 + 215*x**1.5) + 256*int(50 + 120*x) + int(140 - 110*x)
colour(mode) = modes <= 7 ? distinct[int(mode)] : ramp((mode - 1.0)/(modes - 1))
row_colour(dummy) = strcol('mode') eq '' ? 0x777777 : colour(column('mode'))
grey = '#555555'

quantity(matrix) = matrix eq 'weight' ? 'eigenvalue of {/:Italic WW}^T/{/:Italic P}' : \
  matrix eq 'gradient' ? 'singular value' : 'eigenvalue'

terminal_for(kind) = kind eq 'png' ? \
  sprintf("pngcairo size %.0f,%.0f font 'Sans,9' fontscale 3 linewidth 3 pointscale 3", \
          300*width, 300*height) : kind eq 'pdf' ? \
  sprintf("pdfcairo size %gin,%gin font 'Sans,9' fontscale 0.72 linewidth 1.44 pointscale 0.72", \
          width, height) : \
  sprintf("svg size %.0f,%.0f font 'Sans,12' background 'white'", 100*width, 100*height)
begin_figure = "eval 'set terminal '.terminal_for(kind); set output name.'.'.kind; set multiplot; \
  set label 1 heading at screen 0.5,1 - 0.14/height center noenhanced"
top = 1 - (heading eq '' ? 0.3 : 0.5)/height
