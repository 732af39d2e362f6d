# sika workflow run examples/workflows/weather.yaml --input '{"city": "Beijing"}'
#
# It needs no model and no network: the readings are made-up samples. For real ones, give `weather`
# and `air` a `tool`, such as an MCP server's.
name: weather
description: Reports sample weather and air quality for a city.

input:
  city: {type: string, description: A city's name in English or Chinese}

state:
  samples:
    default:
      beijing: {sky: sunny, celsius: 24, aqi: 86}
      shanghai: {sky: cloudy, celsius: 27, aqi: 48}
      hangzhou: {sky: rainy, celsius: 22, aqi: 35}
      london: {sky: overcast, celsius: 14, aqi: 21}

output: [place, weather, air, reply]

nodes:
  city:
    set:
      place: "{{ {'北京': 'beijing', '上海': 'shanghai', '杭州': 'hangzhou', '伦敦': 'london'}[city | trim] or city | trim | lower }}"
    next: [weather, air]

  weather:
    set:
      weather: "{{ {'sky': samples[place].sky, 'celsius': samples[place].celsius} if place in samples else none }}"
    next: reply

  air:
    set:
      air: "{{ {'aqi': samples[place].aqi, 'level': 'good' if samples[place].aqi <= 50 else 'moderate'} if place in samples else none }}"
    next: reply

  reply:
    say: >-
      {% if weather %}{{ city }} is {{ weather.sky }} at {{ weather.celsius }} °C, and the air is {{ air.level }}
      (AQI {{ air.aqi }}). These are sample readings.{% else %}There are no sample readings for {{ city }}.
      Try {{ samples | map('title') | join(', ') }}.{% endif %}
